// Running the program as a child, for the checks and the reports, which have work after its end.
#pragma once

#include <string>
#include <vector>

#include "cli/report_channel.hpp"
#include "common/function_ref.hpp"

namespace clpulse::cli {

struct Ending {
  bool started = false;
  int wait_status = 0;
  bool interrupted = false;  ///< This process was sent a signal that asks it to end.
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

/// The same for a command that may be started again, so every descriptor stays open. `poll` is
/// given the child's id every kPollInterval.
Ending supervise_and_poll(const std::vector<std::string>& command, FunctionRef<void(pid_t)> poll);

/// Whether people and job systems use this signal to end a program.
bool asks_to_end(int signal);

/// Ends this process by the child's signal if it had one, and otherwise returns its exit status.
int pass_on(const Ending& ending);

}  // namespace clpulse::cli
