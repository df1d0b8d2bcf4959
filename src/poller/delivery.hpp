#pragma once

#include "poller/state.hpp"

namespace clpulse::poller {

/// Makes the next ready call with the lock dropped, releases what its command held if that was
/// its last, and tells the waits that cover it. There must be a ready call.
///
/// An exception from the callback ends the process. If the callback ends its thread instead, the
/// call counts as made, and the unwinding goes on with the lock held.
void deliver_one(Locked& state, const Driver& driver, Clock clock);

}  // namespace clpulse::poller
