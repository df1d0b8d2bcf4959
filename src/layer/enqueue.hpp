#pragma once

#include "common/enqueue_calls.hpp"
#include "layer/queue.hpp"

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

/// Every enqueue goes through here.
cl_int enqueue(const Operation& operation, const Submission& asked, Submit submit);

/// Enqueues a marker of the layer's own, behind all that is in the queue. Null if that fails.
cl_event enqueue_own_marker(const Queue& queue);

}  // namespace clpulse::layer
