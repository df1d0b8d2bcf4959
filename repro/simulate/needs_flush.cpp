// Nothing starts until its own queue is flushed, as on rusticl. Each unflushed batch waits for a
// hidden user event.

#include <map>
#include <mutex>

#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace flushing {
namespace {

struct Batch {
  cl_event latch = nullptr;
  // POCL 3.1 goes on using a failed command's event until all its dependencies have ended.
  std::vector<cl_event> events;
};

struct Batches {
  // Also keeps a failure from spreading through POCL during a flush, which it does not survive.
  std::recursive_mutex mutex;
  std::map<cl_command_queue, Batch> of;
};

Table real;

void start(cl_command_queue queue) {
  auto& batches = everlasting<Batches>();
  std::unique_lock lock(batches.mutex);
  const auto node = batches.of.extract(queue);
  if (node.empty()) return;
  real.clSetUserEventStatus(node.mapped().latch, CL_COMPLETE);
  lock.unlock();
  real.clReleaseEvent(node.mapped().latch);
  for (cl_event event : node.mapped().events) real.clReleaseEvent(event);
}

// Submits before it flushes, and waits for that command alone. The real driver's blocking calls
// would also wait for what other threads have enqueued since the flush, which may never start.
cl_int enqueue_and_wait(const Submission& asked, Submit submit) {
  Submission submission = asked;
  cl_event event = nullptr;
  submission.blocking = CL_FALSE;
  submission.event = &event;
  cl_int error = submit(submission);
  if (error != CL_SUCCESS) return error;
  start(asked.queue);
  error = real.clWaitForEvents(1, &event);
  await_failures();
  hand_over(real, event, asked, error);
  return error;
}

cl_int submit_marker(const Submission& marker) {
  return real.clEnqueueMarkerWithWaitList(marker.queue, marker.wait_count, marker.wait_list,
                                          marker.event);
}

cl_int submit_barrier(const Submission& barrier) {
  return real.clEnqueueBarrierWithWaitList(barrier.queue, barrier.wait_count, barrier.wait_list,
                                           barrier.event);
}

bool is_out_of_order(cl_command_queue queue) {
  return (info_of<cl_command_queue_properties>(real.clGetCommandQueueInfo, queue,
                                               CL_QUEUE_PROPERTIES) &
          CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0;
}

cl_int enqueue_held(cl_command_type type, const Submission& asked, Submit submit) {
  if (malformed(asked)) return submit(asked);
  if (asked.blocking != CL_FALSE) return enqueue_and_wait(asked, submit);
  auto& batches = everlasting<Batches>();
  const std::lock_guard lock(batches.mutex);
  Batch& batch = batches.of[asked.queue];
  Submission submission = asked;
  cl_event event = nullptr;
  submission.event = &event;
  if (batch.latch == nullptr)
    batch.latch = real.clCreateUserEvent(context_of(real, asked.queue), nullptr);
  // With an empty list it waits for every earlier command, which the latch alone would not do.
  cl_event earlier = nullptr;
  if (is_marker(type) && asked.wait_count == 0 && is_out_of_order(asked.queue)) {
    if (const cl_int error = submit_marker({.queue = asked.queue, .event = &earlier})) return error;
    real.clRetainEvent(earlier);
    batch.events.push_back(earlier);
    // This reference outlasts the batch, in case the marker fails later. POCL 3.1 then never calls.
    real.clSetEventCallback(
        earlier, CL_COMPLETE, [](cl_event marker, cl_int, void*) { real.clReleaseEvent(marker); },
        nullptr);
    submission.wait_count = 1;
    submission.wait_list = &earlier;
  }
  const cl_int error = submit_behind(batch.latch, submission, submit);
  if (error != CL_SUCCESS) return error;
  real.clRetainEvent(event);
  batch.events.push_back(event);
  hand_over(real, event, asked, error);
  return error;
}

cl_int enqueue_marker(cl_command_queue queue, cl_event* event) {
  if (event == nullptr) return CL_INVALID_VALUE;
  return enqueue_held(CL_COMMAND_MARKER, {.queue = queue, .event = event},
                      [](const Submission& marker) { return submit_marker(marker); });
}

cl_int enqueue_barrier(cl_command_queue queue) {
  return enqueue_held(CL_COMMAND_BARRIER, {.queue = queue},
                      [](const Submission& barrier) { return submit_barrier(barrier); });
}

cl_int finish(cl_command_queue queue) {
  const cl_int error = enqueue_and_wait(
      {.queue = queue}, [](const Submission& marker) { return submit_marker(marker); });
  return error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? CL_SUCCESS : error;
}

struct HeldHook {
  static const Table& next() { return real; }
  static cl_int enqueue(const EnqueueCall& call) {
    return enqueue_held(call.type, call.asked, call.submit);
  }
};

template <auto Slot>
cl_int after_flush(cl_command_queue queue) {
  start(queue);
  return (real.*Slot)(queue);
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  if (waitable(real, count, events)) {
    for (cl_event event : std::span(events, count)) {
      // A wait for what has ended need not flush.
      if (real_status(real, event) > CL_COMPLETE) start(real_queue(real, event));
    }
  }
  return real.clWaitForEvents(count, events);
}

cl_int set_user_event(cl_event event, cl_int status) {
  std::unique_lock lock(everlasting<Batches>().mutex, std::defer_lock);
  if (status < 0) lock.lock();
  return set_real_user_event(real, event, status);
}

}  // namespace
}  // namespace flushing

void needs_flush(Table& table) {
  flushing::real = table;
  hook_enqueue_calls<flushing::HeldHook>(table);
  table.clEnqueueMarker = flushing::enqueue_marker;
  table.clEnqueueBarrier = flushing::enqueue_barrier;
  table.clFlush = flushing::after_flush<&Table::clFlush>;
  table.clFinish = flushing::finish;
  table.clReleaseCommandQueue = flushing::after_flush<&Table::clReleaseCommandQueue>;
  table.clWaitForEvents = flushing::wait_for_events;
  table.clSetUserEventStatus = flushing::set_user_event;
}

}  // namespace clpulse::simulate
