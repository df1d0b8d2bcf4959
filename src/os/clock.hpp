#pragma once

#include <chrono>

namespace clpulse {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;

inline constexpr Instant kAtOnce{};
inline constexpr Instant kNever = Instant::max();

/// Injected, so that tests decide what time it is.
using Clock = Instant (*)();

inline Instant steady_now() { return std::chrono::steady_clock::now(); }

}  // namespace clpulse
