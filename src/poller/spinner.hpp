#pragma once

#include <algorithm>

#include "common/function_ref.hpp"
#include "os/clock.hpp"

namespace clpulse::poller {

/// Decides whether the polling thread may spin where it is.
///
/// A round trip keeps two threads busy by turns: the program's, and a worker of the driver's. The
/// polling thread may always spin on the program's core, which that thread leaves free when it
/// waits. It may spin on another only if the two would still have a core each; driving them onto
/// one doubles a round trip. Otherwise it naps, and if the scheduler does not soon wake it on the
/// free core, it moves there.
///
/// A spin yields, and a busy thread that takes the core keeps it for a whole time slice. After that
/// the polling thread sleeps for a while instead, since a wake-up finds it a better core.
///
/// Thread safety: none.
class Spinner {
 public:
  /// `cores` is how many the thread may run on.
  explicit Spinner(int cores) : cores_(cores) {}

  bool barred(Instant now) const { return now < barred_until_; }
  bool allowed(Instant now, bool on_clients_core) const {
    return !barred(now) && (on_clients_core || cores_ > kThreadsOfARoundTrip);
  }

  /// Counts a round trip, ahead of its callback. True if the thread should move to the program's
  /// core afterwards. A program that does not sleep meanwhile has no core to spare.
  bool should_move(Instant now, bool on_clients_core, FunctionRef<bool()> can_share_core) {
    const bool misplaced = !barred(now) && !allowed(now, on_clients_core) && now >= next_move_;
    trips_misplaced_ = misplaced ? trips_misplaced_ + 1 : 0;
    if (trips_misplaced_ < kTripsBeforeMove) return false;
    trips_misplaced_ = 0;
    if (can_share_core()) return true;
    next_move_ = now + kPauseForBusyClient;
    return false;
  }

  void move_failed(Instant now) { next_move_ = now + kMoveBar; }

  void yielded(Instant began, Instant ended) {
    if (cores_ == 1 || ended - began < kLongYield) return;
    const bool again = began < barred_until_ + bar_;
    bar_ = again ? std::min(2 * bar_, kLongestBar) : kShortestBar;
    barred_until_ = ended + bar_;
    move_failed(ended);
  }

 private:
  static constexpr int kThreadsOfARoundTrip = 2;
  static constexpr Duration kLongYield = std::chrono::microseconds(500);
  static constexpr Duration kShortestBar = std::chrono::milliseconds(2);
  static constexpr Duration kLongestBar = std::chrono::milliseconds(500);
  static constexpr unsigned kTripsBeforeMove = 4;
  static constexpr Duration kPauseForBusyClient = std::chrono::milliseconds(10);
  /// A move to a busy core loses a time slice, so this keeps the loss well under a percent.
  static constexpr Duration kMoveBar = std::chrono::seconds(1);

  int cores_;
  Duration bar_{};
  Instant barred_until_;
  unsigned trips_misplaced_ = 0;
  Instant next_move_;
};

}  // namespace clpulse::poller
