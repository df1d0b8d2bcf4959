#pragma once

#include "common/enqueue_calls.hpp"
#include "layer/plain_queue.hpp"
#include "layer/queue.hpp"
#include "layer/recent.hpp"

namespace clpulse::layer {

/// What is being enqueued.
struct Operation {
  cl_command_type type = 0;
  cl_kernel kernel = nullptr;
  /// False for the old barrier calls, which return none.
  bool has_event = true;
  /// The layer's own marker, which the program must not see in any report.
  bool internal = false;
};

inline Ticket take_place(Queue& queue, cl_event event) {
  const Ticket order = RecentCommands::next();
  queue.newest.store(order, std::memory_order_relaxed);
  if (event != nullptr) RecentCommands::note(event, order);
  return order;
}

cl_int enqueue_in_full(const Operation& operation, const Submission& asked, Submit submit);

/// Every enqueue goes through here. `submit` takes a Submission and, optionally, the table to call.
template <typename SubmitTo>
cl_int enqueue(const Operation& operation, const Submission& asked, const SubmitTo& submit) {
  const bool simple =
      asked.blocking == CL_FALSE && asked.wait_count == 0 && asked.wait_list == nullptr;
  const PlainQueue* plain = simple ? plain_queue(asked.queue) : nullptr;
  if (plain == nullptr || plain->queue->guarded_in != 0) [[unlikely]] {
    return enqueue_in_full(operation, asked, submit);
  }
  Queue& queue = *plain->queue;
  const cl_int error = submit(asked, the_layer->next);
  if (error == CL_SUCCESS) take_place(queue, asked.event != nullptr ? *asked.event : nullptr);
  return error;
}

/// Whether clEnqueueBarrierWithWaitList can stand in for one of OpenCL 1.0's barrier calls. It is
/// the same command by a newer name, and has an event to track.
bool has_listed_barrier(cl_command_queue queue);
/// The same for clEnqueueWaitForEvents, whose errors for a bad list differ.
bool has_listed_barrier(cl_command_queue queue, cl_uint count, const cl_event* events);

template <typename Hook>
cl_int enqueue_listed_barrier(cl_command_queue queue, cl_uint count, const cl_event* events) {
  return enqueue_call<Hook, &Driver::clEnqueueBarrierWithWaitList, CL_COMMAND_BARRIER, kNeverBlocks,
                      cl_int>(queue, count, events, static_cast<cl_event*>(nullptr));
}

/// Enqueues a marker of the layer's own, behind all that is in the queue. Null if that fails.
cl_event enqueue_own_marker(const Queue& queue);

}  // namespace clpulse::layer
