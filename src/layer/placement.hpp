#pragma once

#include <span>

#include "layer/record.hpp"

namespace clpulse::layer {

/// An event, with all that the layer can tell the engine about it.
struct Located {
  cl_int error = CL_SUCCESS;  ///< The driver's, for a bad event.
  poller::Placement placement;
  std::shared_ptr<Queue> queue;  ///< Null for a user event.
  RecordPtr record;              ///< If it has one.
};

Located locate(cl_event event);
/// A shorter way to the placement of a command on a PlainQueue. False if it does not apply.
bool place_plain(cl_event event, poller::Placement& placement);
poller::Placement placement_of(Record& record);

/// Notes what the wait list of the command just enqueued at `order` means for its queue: which
/// other queues must be flushed, and whether a user event now holds it.
void note_wait_list(const std::shared_ptr<Queue>& queue, Ticket order,
                    std::span<const cl_event> events);

}  // namespace clpulse::layer
