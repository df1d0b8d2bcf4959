#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "cache/stored_tuning.hpp"
#include "os/line_socket.hpp"
#include "tune/race.hpp"

namespace clpulse::tune {

/// One tuning's connection to `clpulse tune`. Without that command it does nothing.
///
/// Thread safety: none.
class SupervisorLink {
 public:
  SupervisorLink() = default;
  /// `problem` must be the same in each start of the program. `label` is for people.
  SupervisorLink(const std::string& problem, const std::string& label);

  /// The part of each space that the command gave to this process.
  static store::Part part();

  /// The points that hung or crashed in earlier starts.
  const std::vector<Outcome>& failures() const { return failures_; }
  /// If earlier starts worked on the problem, for how long.
  std::optional<double> seconds_spent() const { return seconds_spent_; }

  void begin(std::size_t point, const std::string& name, double seconds) const;
  void end(bool worked) const;

 private:
  std::optional<os::LineSocket> socket_;
  std::vector<Outcome> failures_;
  std::optional<double> seconds_spent_;
};

}  // namespace clpulse::tune
