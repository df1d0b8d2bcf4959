// Runs workloads side by side. Each contender is a process that stays alive and works when it is
// given a turn. Turns are short and shuffled, so that all meet the same changes in the machine's
// speed, and the processes are restarted, so that no one layout of memory or threads decides.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace clpulse::bench {

using Words = std::vector<std::string>;

struct Contender {
  /// What the workload's command is appended to.
  Words launcher;
  Words workload;
  /// Text on standard error that shows that the launcher did its work.
  std::string evidence;
  /// By name, a figure for each turn.
  std::map<std::string, std::vector<double>> figures;
  /// The same under another clpulse, if `race` was given one and the launcher has `clpulse run`.
  std::shared_ptr<Contender> baseline;
};

struct Schedule {
  int processes = 1;
  int turns = 1;  ///< For each process.
  bool warm_up = false;
  bool one_core = false;
};

/// Throws std::runtime_error if a contender fails. `folder` takes their standard error.
/// `baseline` is the path of another clpulse, or empty.
void race(const std::vector<Contender*>& entrants, const Schedule& schedule,
          const std::string& folder, const std::string& baseline);

/// The contender's side: runs a turn for each byte on standard input.
void take_turns(const Words& workload);

}  // namespace clpulse::bench
