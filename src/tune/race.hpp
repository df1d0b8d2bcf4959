#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace clpulse::tune {

/// A point did not build, launch or give the right results. Tuning goes on without it.
class Rejected : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs points and keeps time: a device, or a test's script. Any exception but Rejected ends the
/// tuning.
class Bench {
 public:
  virtual ~Bench() = default;
  /// Builds a point, runs it once untimed, and checks its results.
  virtual void prepare(std::size_t point) = 0;
  /// Runs a prepared point, and returns its time on the device in milliseconds.
  virtual double sample(std::size_t point) = 0;
  /// The wall-clock time since the tuning began.
  virtual double seconds() = 0;
};

struct Outcome {
  std::size_t point;
  std::optional<double> time_ms;  ///< Empty if it was rejected.
  std::string failure;
};

/// Samples prepared points in turn, so that a change in the device's speed affects all alike, and
/// drops those that are clearly behind. It ends after `rounds`, or after a few once one point is
/// left or the bench's clock is past `deadline`.
///
/// Returns each one's median, in the order in which they placed. Failures come last.
std::vector<Outcome> race(Bench& bench, std::span<const std::size_t> points, std::size_t rounds,
                          std::optional<double> deadline);

}  // namespace clpulse::tune
