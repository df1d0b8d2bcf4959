// What a Tuner reports, while it works and afterwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "clpulse/handle.hpp"
#include "clpulse/space.hpp"

namespace clpulse {

namespace tune {
struct Record;
}

/// One candidate or configuration that was tried.
struct Trial {
  std::string name{};  ///< The candidate's, or the configuration as "TILE=16 local_x=8".
  Configuration configuration{};
  std::optional<double> time_ms{};  ///< The median. Empty if it failed, or was not measured here.
  std::string failure{};            ///< Why it did not build, launch or pass the checks.
};

/// As "TILE=16 local_x=8 (0.1234 ms)".
CLPULSE_API std::ostream& operator<<(std::ostream& stream, const Trial& trial);

/// How well a Tuning's winner is known to suit the call that returned it.
enum class Match : std::uint8_t {
  exact,        ///< It won for this problem on this device, now or earlier.
  same_shape,   ///< It won under another driver, number of compute units or space.
  other_shape,  ///< It won at the nearest shape that has a valid winner.
  part_leader,  ///< It leads a part of the space, and other parts are not finished.
  fallback,     ///< It is the caller's default.
};

/// The outcome of tuning one problem.
///
/// Thread safety: immutable. Nothing blocks.
class CLPULSE_API Tuning {
 public:
  /// For clpulse's own use. Tunings come from a Tuner.
  CLPULSE_INTERNAL Tuning(std::shared_ptr<const tune::Record> record,
                          std::size_t benchmarked) noexcept;
  Tuning(const Tuning&) = default;
  Tuning& operator=(const Tuning&) = default;

  const Trial& winner() const noexcept;
  /// The winner's work-group size.
  Range local() const { return winner().configuration.local(); }
  /// The winner, then the others from fast to slow, then the failures.
  const std::vector<Trial>& trials() const noexcept;
  /// How many of the trials the call that returned this one ran. 0 for a remembered winner.
  std::size_t benchmarked() const noexcept { return benchmarked_; }
  Match match() const noexcept;
  /// The same for people, as "the winner at shape 512".
  const std::string& origin() const noexcept;

  /// The first `rows` trials, for people.
  std::string table(std::size_t rows = 20) const;
  /// Every trial. The columns are each parameter (or `candidate`), `time_ms` and `failure`.
  std::string csv() const;

 private:
  std::shared_ptr<const tune::Record> record_;
  std::size_t benchmarked_;
};

/// The winner, and its origin unless the match is exact.
CLPULSE_API std::ostream& operator<<(std::ostream& stream, const Tuning& tuning);

/// The state of a tuning after a trial, and once more at its end.
struct TuneProgress {
  std::string name{};
  std::size_t tried = 0;  ///< Including those of an interrupted run.
  std::size_t total = 0;  ///< The most that will be tried.
  double fraction = 0;    ///< Of the tries or of the time, whichever is further on.
  double seconds = 0;
  std::string best{};  ///< The leader's name. Empty while nothing has worked.
  double best_ms = 0;
  bool finished = false;
};

/// A progress callback that draws a bar on a file descriptor, standard error by default. Where
/// that is not a terminal, it writes one line at the end of each tuning.
CLPULSE_API std::function<void(const TuneProgress&)> progress_bar(int descriptor = 2);

}  // namespace clpulse
