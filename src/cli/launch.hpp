// Starting the user's command, so that it cannot tell that we are there.
#pragma once

#include <string>
#include <vector>

namespace clpulse::cli {

/// Replaces this process. Returns only if that fails, having said why, with the shell's 126 or 127.
int exec_command(const std::vector<std::string>& command);

struct Ending {
  bool started = false;
  int wait_status = 0;
};

/// Runs the command as a child. Signals sent to this process are passed on, and if this process is
/// killed outright, so is the child.
Ending supervise(const std::vector<std::string>& command);

/// Ends this process by the child's signal if it had one, and otherwise returns its exit status.
int pass_on(const Ending& ending);

}  // namespace clpulse::cli
