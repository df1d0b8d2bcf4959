#pragma once

#include <algorithm>

#include "os/clock.hpp"

namespace clpulse::poller {

/// Decides whether the polling thread may spin where it is.
///
/// With two cores, spinning on one drives the program and a CPU driver's workers onto the other,
/// which doubles a round trip. So there it spins only on the core of the thread that it serves,
/// which that thread leaves free when it waits. Elsewhere it naps, and the scheduler soon wakes it
/// on that free core.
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
    return !barred(now) && (cores_ != 2 || on_clients_core);
  }

  void yielded(Instant began, Instant ended) {
    if (cores_ == 1 || ended - began < kLongYield) return;
    const bool again = began < barred_until_ + bar_;
    bar_ = again ? std::min(2 * bar_, kLongestBar) : kShortestBar;
    barred_until_ = ended + bar_;
  }

 private:
  static constexpr Duration kLongYield = std::chrono::microseconds(500);
  static constexpr Duration kShortestBar = std::chrono::milliseconds(2);
  static constexpr Duration kLongestBar = std::chrono::milliseconds(500);

  int cores_;
  Duration bar_{};
  Instant barred_until_;
};

}  // namespace clpulse::poller
