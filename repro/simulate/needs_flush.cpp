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

cl_int enqueue_held(const Submission& asked, Submit submit) {
  if (malformed(asked)) return submit(asked);
  if (asked.blocking != CL_FALSE) {
    start(asked.queue);
    return submit(asked);
  }
  auto& batches = everlasting<Batches>();
  const std::lock_guard lock(batches.mutex);
  Batch& batch = batches.of[asked.queue];
  if (batch.latch == nullptr)
    batch.latch = real.clCreateUserEvent(context_of(real, asked.queue), nullptr);
  Submission submission = asked;
  cl_event event = nullptr;
  submission.event = &event;
  const cl_int error = submit_behind(batch.latch, submission, submit);
  if (error != CL_SUCCESS) return error;
  real.clRetainEvent(event);
  batch.events.push_back(event);
  hand_over(real, event, asked, error);
  return error;
}

struct HeldHook {
  static const Table& next() { return real; }
  template <auto Slot, cl_command_type Type, typename Arguments>
  static cl_int enqueue(const Arguments& /*arguments*/, const Submission& asked, Submit submit) {
    return enqueue_held(asked, submit);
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
  return real.clSetUserEventStatus(event, status);
}

}  // namespace
}  // namespace flushing

void needs_flush(Table& table) {
  flushing::real = table;
  hook_enqueue_calls<flushing::HeldHook>(table);
  table.clFlush = flushing::after_flush<&Table::clFlush>;
  table.clFinish = flushing::after_flush<&Table::clFinish>;
  table.clReleaseCommandQueue = flushing::after_flush<&Table::clReleaseCommandQueue>;
  table.clWaitForEvents = flushing::wait_for_events;
  table.clSetUserEventStatus = flushing::set_user_event;
}

}  // namespace clpulse::simulate
