#pragma once

#include <condition_variable>

#include "os/wakeup.hpp"
#include "poller/poller.hpp"
#include "poller/spinner.hpp"

namespace clpulse::poller {

/// How many callbacks may be blocked at once. Later ones wait for one of them to return.
inline constexpr std::size_t kMostBlockedCallbacks = 256;

/// The engine's threads. The leader polls, and delivers callbacks itself, because a hand-over costs
/// as much as a whole round trip. While it is away, in a callback or in a call that may block, and
/// other work is pending, a standby watches, and takes the lead if it stays away. A leader that was
/// replaced delivers what is ready and then ends, as does a standby that is no longer called on.
/// The leader ends when nothing has been watched for a second, or when no thread of the program is
/// left, so that the process can end.
///
/// Thread safety: every function needs the lock.
class ThreadPool {
 public:
  ThreadPool(Guarded<State>& state, Clock clock) : state_(state), clock_(clock) {}

  /// Makes sure that there is a thread. False if the system refuses one.
  bool ensure_thread(Locked& state);
  /// Sees that someone attends to what the caller has scheduled or made ready. Drops the lock.
  void alert_and_unlock(Locked& state);
  /// Waits until every thread has ended.
  void dismiss(Locked& state);

 private:
  bool add_thread(PoolState& pool);
  /// True if the standby must be woken.
  bool call_standby(PoolState& pool);
  void wake_standby(PoolState& pool);
  void work();
  void lead(Locked& state, std::uint64_t term);
  /// The leader runs up to `most` of the ready callbacks, unless it is replaced meanwhile.
  void deliver(Locked& state, int most);
  /// Stays close at hand, until alerted. With `joins_client`, on the program's core.
  void linger(Locked& state, Spinner& spinner, Instant until, bool joins_client);
  /// False if the thread should end.
  bool rest(Locked& state, Instant& next_review);
  /// True if it replaced the leader.
  bool stand_by(Locked& state);

  Guarded<State>& state_;
  Clock clock_;
  os::Wakeup leader_wakeup_;  // Cleared under the lock, so that no alert is lost.
  std::condition_variable standby_wakeup_;
};

}  // namespace clpulse::poller
