#pragma once

#include <algorithm>
#include <deque>

#include "poller/records.hpp"

namespace clpulse::core {

/// When a queue's commands had ended at the latest, as the program's last few waits show.
///
/// Thread safety: none.
class EndBounds {
 public:
  /// Without memory it is forgotten.
  void add(poller::Position through, Instant time) noexcept try {
    if (!waits_.empty() && through <= waits_.back().through) return;
    waits_.push_back({through, time});
    if (waits_.size() > kMostWaits) waits_.pop_front();
  } catch (const std::bad_alloc&) {
    return;
  }

  /// kNever if no wait has included it.
  Instant of(poller::Position position) const {
    const auto found = std::ranges::lower_bound(waits_, position, {}, &Wait::through);
    return found != waits_.end() ? found->time : kNever;
  }

 private:
  static constexpr std::size_t kMostWaits = 256;
  struct Wait {
    poller::Position through;
    Instant time;
  };
  std::deque<Wait> waits_;
};

}  // namespace clpulse::core
