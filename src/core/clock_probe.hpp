#pragma once

#include "core/device_clock.hpp"

namespace clpulse::core {

/// Once for each device: times a few tiny commands on a queue of our own, to learn whether its
/// clock gives possible values, in which unit, and at which offset.
void probe_clock(DeviceClock& clock, cl_context context, cl_device_id device);

/// The driver's four values, or nothing if it refuses any.
std::optional<Timestamps> read_times(cl_event event);

}  // namespace clpulse::core
