// Fits each clEnqueue function to the one path in enqueue.cpp.

#include <algorithm>

#include "layer/enqueue.hpp"

namespace clpulse::layer {
namespace {

struct EnqueueHook {
  static const Driver& next() { return driver(); }

  template <auto Slot, cl_command_type Type, typename Arguments>
  static cl_int enqueue(const Arguments& arguments, const Submission& asked, const auto& submit) {
    return layer::enqueue({.type = Type, .kernel = kernel_of<Type>(arguments)}, asked, submit);
  }
};

// The three calls from OpenCL 1.0 have shapes of their own.

cl_int enqueue_marker(cl_command_queue queue, cl_event* event) {
  if (event == nullptr) return driver().clEnqueueMarker(queue, event);
  return enqueue({.type = CL_COMMAND_MARKER}, {.queue = queue, .event = event},
                 [](const Submission& submission, const Driver& table = driver()) {
                   return table.clEnqueueMarker(submission.queue, submission.event);
                 });
}

cl_int enqueue_barrier(cl_command_queue queue) {
  return enqueue({.type = CL_COMMAND_BARRIER, .has_event = false}, {.queue = queue},
                 [](const Submission& submission, const Driver& table = driver()) {
                   return table.clEnqueueBarrier(submission.queue);
                 });
}

cl_int enqueue_wait_for_events(cl_command_queue queue, cl_uint count, const cl_event* events) {
  const Submission asked{.queue = queue, .wait_count = count, .wait_list = events};
  if (has_listed_barrier(queue, count, events)) {  // POCL lacks the old call.
    return enqueue_listed_barrier<EnqueueHook>(queue, count, events);
  }
  return enqueue({.type = CL_COMMAND_BARRIER, .has_event = false}, asked,
                 [&](const Submission& submission, const Driver& table = driver()) {
                   return table.clEnqueueWaitForEvents(submission.queue, count, events);
                 });
}

}  // namespace

bool has_listed_barrier(cl_command_queue queue) {
  const std::shared_ptr<Queue> known = known_queue(queue);
  return known != nullptr && known->device.has_marker_lists;
}

bool has_listed_barrier(cl_command_queue queue, cl_uint count, const cl_event* events) {
  return count != 0 && events != nullptr && std::count(events, events + count, nullptr) == 0 &&
         has_listed_barrier(queue);
}

void hook_enqueues(Driver& table) {
  hook_enqueue_calls<EnqueueHook>(table);
  table.clEnqueueMarker = boundary<enqueue_marker>;
  table.clEnqueueBarrier = boundary<enqueue_barrier>;
  table.clEnqueueWaitForEvents = boundary<enqueue_wait_for_events>;
}

}  // namespace clpulse::layer
