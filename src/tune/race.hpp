#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tune/bench.hpp"

namespace clpulse::tune {

struct Outcome {
  std::size_t point;
  std::optional<double> time_ms;  ///< Empty if it was rejected.
  std::string failure;
};

/// The device's time, unless the host's shows that it is too long.
inline double bounded_time(const Reading& reading) {
  return reading.device_ms >= 0 && reading.device_ms <= reading.host_ms ? reading.device_ms
                                                                        : reading.host_ms;
}

/// Samples prepared points in turn, so that a change in the device's speed affects all alike, and
/// drops those that are clearly behind. It ends after `rounds`, or after a few once one point is
/// left or the bench's clock is past `deadline`.
///
/// Returns each one's median, in the order in which they placed. Failures come last. If the host's
/// clock shows that one of the device's times is false, all are timed by the host's.
std::vector<Outcome> race(Bench& bench, std::span<const std::size_t> points, std::size_t rounds,
                          std::optional<double> deadline);

}  // namespace clpulse::tune
