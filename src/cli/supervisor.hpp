// Running the program as a child, for the checks and the reports, which have work after its end.
#pragma once

#include <string>
#include <vector>

#include "cli/report_channel.hpp"

namespace clpulse::cli {

struct Ending {
  bool started = false;
  int wait_status = 0;
};

/// Streams that stay open here even if the program closes its own.
struct KeptStreams {
  bool keeps_error_stream = false;
  bool keeps_output = false;
};

/// Runs the command as a child. Signals sent to this process are passed on, each of the two stops
/// when the other does, and if this process is killed outright, so is the child. This process
/// closes its descriptors, and returns with all signals blocked, once any reports are complete.
Ending supervise(const std::vector<std::string>& command, const ReportChannel& channel,
                 KeptStreams kept);

/// Ends this process by the child's signal if it had one, and otherwise returns its exit status.
int pass_on(const Ending& ending);

}  // namespace clpulse::cli
