// Running the program as a child, for --check, which must change the exit status.
#pragma once

#include <string>
#include <vector>

#include "cli/report_channel.hpp"

namespace clpulse::cli {

struct Ending {
  bool started = false;
  int wait_status = 0;
};

/// Runs the command as a child. Signals sent to this process are passed on, each of the two stops
/// when the other does, and if this process is killed outright, so is the child. This process
/// closes its descriptors, and returns with all signals blocked.
Ending supervise(const std::vector<std::string>& command, const ReportChannel& channel);

/// Ends this process by the child's signal if it had one, and otherwise returns its exit status.
int pass_on(const Ending& ending);

}  // namespace clpulse::cli
