#pragma once

#include "poller/state.hpp"

namespace clpulse::poller {

/// Makes the next ready call with the lock dropped, and tells the waits that drain it. There must
/// be a ready call.
///
/// An exception from the callback ends the process. If the callback ends its thread instead, the
/// call counts as made, and the unwinding goes on with the lock held.
void deliver_one(Locked& state, Clock clock);

/// Gives the watches that are done with back to their tracks, which may drop the lock.
void release_spent(Locked& state);

/// Gives the thread the signal mask of a callback, unless it has that already.
void use_signal_mask(os::SignalMask mask);
/// Undoes that, before the thread sleeps.
void restore_signal_mask();

}  // namespace clpulse::poller
