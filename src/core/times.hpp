// Usable timestamps. A device is trusted until a probe, or a command, shows an impossible value.
// From then on the poller watches its profiled commands end, and that is the evidence for repairs.
#pragma once

#include "core/observer.hpp"

namespace clpulse::core {

/// For the polling thread, as it sees a command with details complete.
Ending time_end(Command& command, const poller::ObservedEnd& end);

/// A shortcut for the next launch of an in-order queue. False unless its times, like those before,
/// plainly need no repair. A command that failed has none.
bool time_like_previous(Queue& queue, cl_event event, const Ending& previous, Ending& ending);

/// The times of a complete command. They are the same at every call. It may wait for the poller.
/// Throws std::bad_alloc.
Timestamps times_of(Command& command);

/// clGetEventProfilingInfo. Throws std::bad_alloc.
cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size);

}  // namespace clpulse::core
