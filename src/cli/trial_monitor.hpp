#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "os/clock.hpp"
#include "os/line_socket.hpp"

namespace clpulse::cli {

/// Follows the trials of the Tuners in a program, over all its starts, and tells each Tuner which
/// configurations to skip. tune/trial_protocol.hpp has what they say.
///
/// Thread safety: none.
class TrialMonitor {
 public:
  /// One build or run of a configuration.
  struct Step {
    std::string problem;
    std::string point;
    std::string description;  ///< For people.
    Duration length{};
  };
  /// Why the program must be started again.
  struct Incident {
    bool overran = false;  ///< Or else the process ended.
    pid_t process = 0;
    std::vector<Step> steps;  ///< Several if several threads of the process were in a trial.
  };

  /// With no limit, it follows the longest step that has ended.
  explicit TrialMonitor(std::optional<Duration> limit) : limit_(limit) {}

  const std::string& socket_name() const { return listener_.name(); }
  Duration limit() const;
  bool has_seen_a_tuning() const { return !problems_.empty(); }

  /// Reads what the Tuners have said. Call it every kPollInterval.
  void poll();
  /// The first since the program's start.
  const std::optional<Incident>& incident() const { return incident_; }
  /// Has the step's configuration skipped from now on.
  void fail(const Step& step, const std::string& reason);
  /// Notes that a step was one of several under way at a crash. True if it has been so before.
  bool suspect(const Step& step);
  /// Forgets the connections and the incident. Returns whether the start that has ended got
  /// further than those before it.
  bool end_start();

 private:
  struct Problem {
    std::map<std::string, std::string> failures;  ///< Reasons, by point.
    std::string seconds = "0";
    bool has_worked = false;
    bool is_from_earlier_start = false;
  };
  struct Connection {
    os::LineSocket socket;
    std::string problem;
    std::string label;
    std::optional<Step> step;
  };

  void handle(Connection& connection, const std::string& text);
  std::optional<Incident> find_incident() const;

  std::optional<Duration> limit_;
  os::LineListener listener_;
  std::list<Connection> connections_;
  std::map<std::string, Problem> problems_;
  std::optional<Incident> incident_;
  Instant polled_ = steady_now();
  Duration longest_step_{};
  // By description, since a program that makes a new source at each start makes new problems.
  std::set<std::string> worked_;
  std::set<std::string> failed_;
  std::set<std::string> suspected_;
  bool got_further_ = false;
};

}  // namespace clpulse::cli
