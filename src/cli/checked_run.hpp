// Running a program under the checks, for `check` and `run --check`.
#pragma once

#include "cli/command_line.hpp"
#include "cli/suppressions.hpp"

namespace clpulse::cli {

struct CheckedRun {
  std::string kinds = check::kKindsOfRun;
  bool strict = false;
  /// `run --check` says nothing of a correct program, and has no suppressions.
  bool is_brief = true;
  std::vector<Suppression> suppressions;
  std::string json_file;
};

/// The layer must be in the environment already. Returns the exit status.
int run_checked(const CheckedRun& run, const Command& command);

}  // namespace clpulse::cli
