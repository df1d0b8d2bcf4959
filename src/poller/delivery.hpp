#pragma once

#include "poller/state.hpp"

namespace clpulse::poller {

/// Makes the next ready call with the lock dropped, and tells the waits that drain it. There must
/// be a ready call.
///
/// An exception from the callback ends the process. If the callback ends its thread instead, the
/// call counts as made, and the unwinding goes on with the lock held.
void deliver_one(Locked& state, Clock clock);

/// While it lives the thread may give up the driver's objects, and Engine::stop waits for it. The
/// lock is held at both ends.
class Releasing {
 public:
  explicit Releasing(State& state) : state_(state) {
    ++state_.releasing;
    self_.is_releasing = true;
  }
  Releasing(const Releasing&) = delete;
  Releasing& operator=(const Releasing&) = delete;
  ~Releasing() {
    self_.is_releasing = false;
    --state_.releasing;
    if (state_.stopped) state_.quieter.notify_all();
  }

 private:
  State& state_;
  ThisThread& self_ = this_thread();
};

/// Gives the watches that are done with back to their tracks, which may drop the lock.
void release_spent(Locked& state);

/// Gives the thread the signal mask of a callback, unless it has that already.
void use_signal_mask(os::SignalMask mask);
/// Undoes that, before the thread sleeps.
void restore_signal_mask();

}  // namespace clpulse::poller
