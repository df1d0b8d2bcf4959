#pragma once

#include <chrono>
#include <ctime>

namespace clpulse {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Instant kAtOnce{};
inline constexpr Instant kNever = Instant::max();

/// Injected, so that tests decide what time it is.
using Clock = Instant (*)();

inline Instant steady_now() { return std::chrono::steady_clock::now(); }

/// CLOCK_MONOTONIC_RAW, which some drivers stamp commands with.
inline Duration raw_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace clpulse
