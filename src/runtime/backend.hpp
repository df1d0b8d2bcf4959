// All that the library asks of the engine: the layer's if that is loaded, and otherwise its own.
// `admit` comes first. Any thread may call these.
#pragma once

#include <optional>

#include "poller/quirks.hpp"
#include "poller/timestamps.hpp"

namespace clpulse::runtime::backend {

/// The loader's exported functions.
const poller::Driver& loader();

/// The faults of the device that are left for the library to avoid. Throws UnsupportedError if
/// only the layer can make the device safe, and it is not loaded.
poller::Quirks admit(cl_device_id device);

/// Lifecycle::watch. An `announced` event is one that `set_gate` will set, and is not polled.
cl_int watch(const poller::Request& request, bool announced = false);

/// The layer's repaired times of a complete event. Nothing without the layer or profiling.
std::optional<poller::Times> layer_times(cl_event event);

/// The driver's own wait on an event that has ended, which is what makes results visible.
cl_int confirm(cl_event event);

/// poller::time_of_sighting, of whichever engine is in use.
poller::Instant time_of_sighting();

/// Where a cover begins: it takes in the commands watched so far.
poller::Ticket now();
/// Lets the callbacks of an ended event return. With `queue_ahead`, those of its whole queue.
void cover(cl_event event, cl_command_queue queue, poller::Ticket began, bool queue_ahead);

/// clSetUserEventStatus.
cl_int set_gate(cl_event user_event, cl_int status);

/// The queue is about to be destroyed, and its handle may be used again.
void forget(cl_command_queue queue);

}  // namespace clpulse::runtime::backend
