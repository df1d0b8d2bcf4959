// Usable timestamps. A device is trusted until a probe, or a command, shows an impossible value;
// from then on the engine watches its profiled commands end, and that is the evidence for repairs.
#pragma once

#include "layer/record.hpp"

namespace clpulse::layer {

/// Once for each device: times a few tiny commands on a queue of the layer's own.
void probe_clock(cl_context context, Device& device);

/// The times of a complete command on a profiling queue. They are the same at every call.
std::optional<poller::Times> times_of(cl_event event);

/// For the engine's listener, as the command completes.
poller::Times times_at_sighting(const Record& record);

// A marker cannot end before the work ahead of it, so a trusted queue keeps its newest such event.
void note_last_work(Queue& queue, cl_event event);
/// Null if there is none.
cl_event retain_last_work(Queue& queue);
void forget_last_work(Queue& queue);

}  // namespace clpulse::layer
