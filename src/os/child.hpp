#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace clpulse {

struct Captured {
  int status = 0;  ///< As the shell gives it: 128 plus the signal for a killed process.
  bool timed_out = false;
  std::string out;
  std::string err;
};

/// Runs a command with no input and collects its output. At the limit it kills the command and
/// its children. `environment` holds NAME=VALUE entries that add to, or replace, this process's.
/// Throws std::system_error if the command cannot be started.
Captured run_captured(const std::vector<std::string>& command,
                      const std::vector<std::string>& environment, std::chrono::milliseconds limit);

/// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> exec_array(const std::vector<std::string>& words);

/// Renumbers a new close-on-exec descriptor if it took the place of a closed standard stream.
int move_above_streams(int descriptor);

/// A status from waitpid, as the shell gives it.
int shell_status(int wait_status);

}  // namespace clpulse
