// How the library uses the layer's engine, so that a process with both runs only one.
#pragma once

#include "poller/request.hpp"
#include "poller/timestamps.hpp"

namespace clpulse::poller {

/// The layer answers clGetExtensionFunctionAddressForPlatform for this name with a Service. The two
/// may come from different releases: any change to these types needs a new name.
inline constexpr const char* kServiceName = "clpulseService1";

/// Callbacks, covers and user events need no entry: the plain OpenCL calls go through the layer.
struct Service {
  /// Lifecycle::watch. It may return Engine::kStopped for a listener that is not a callback.
  cl_int (*watch)(const Request& request);
  /// Lifecycle::sleep_on: the event's final status, or the driver's error for a bad event.
  cl_int (*sleep_on)(cl_event event);
  /// The repaired times of a complete event on a profiling queue. False if there are none.
  bool (*times)(cl_event event, Times& times);
  /// The driver's own wait, for an event that has ended. It covers nothing, and so never blocks.
  cl_int (*confirm)(cl_event event);
  /// Engine::now, and a cover of the queue's commands that were watched before such a ticket.
  Ticket (*now)();
  void (*cover_queue)(cl_command_queue queue, Ticket began);
  /// poller::time_of_sighting, for listeners that the layer's thread runs.
  Instant (*time_of_sighting)();
};

}  // namespace clpulse::poller
