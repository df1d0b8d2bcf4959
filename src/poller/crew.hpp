#pragma once

#include <atomic>
#include <condition_variable>

#include "poller/poller.hpp"
#include "poller/spinner.hpp"

namespace clpulse::poller {

/// How many callbacks may be blocked at once. Later ones wait for one of them to return.
inline constexpr std::size_t kMostBlockedCallbacks = 256;

/// The engine's threads. The leader polls, and delivers callbacks itself, because a hand-over costs
/// as much as a whole round trip. While it is in a callback and other work is pending, a standby
/// watches, and takes the lead if the callback lingers. A deposed leader delivers what is ready and
/// then ends, as does a standby that is no longer called on. The leader stays for good.
///
/// Thread safety: every function needs the lock.
class Crew {
 public:
  Crew(Guarded<State>& state, Poller& poller, const Driver& driver, Clock clock)
      : state_(state), poller_(poller), driver_(driver), clock_(clock) {}

  /// Makes sure that there is a thread. False if the system refuses one.
  bool muster(Locked& state);
  /// Sees that someone attends to what the caller has scheduled or made ready. Drops the lock.
  void alert_and_unlock(Locked& state);
  /// Waits until every thread has ended.
  void dismiss(Locked& state);

 private:
  bool add_thread(Roster& roster);
  /// True if the standby must be woken.
  bool call_standby(Roster& roster);
  void work();
  void lead(Locked& state, std::uint64_t term);
  /// Stays close at hand, until alerted.
  void linger(Locked& state, Spinner& spinner, Instant until);
  void rest(Locked& state);
  /// True if it deposed the leader.
  bool stand_by(Locked& state);

  Guarded<State>& state_;
  Poller& poller_;
  const Driver& driver_;
  Clock clock_;
  std::condition_variable leader_bell_;
  std::condition_variable standby_bell_;
  std::atomic<bool> alerted_ = false;  // For a leader that spins without the lock.
};

}  // namespace clpulse::poller
