#include "cli/launch.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "os/child.hpp"
#include "os/message.hpp"

namespace clpulse::cli {

int exec_command(const std::vector<std::string>& command) {
  execvp(command.front().c_str(), exec_array(command).data());
  const int error = errno;
  const bool searched = command.front().find('/') == std::string::npos;
  say("cannot run '" + command.front() +
      "': " + (error == ENOENT && searched ? "command not found" : std::strerror(error)));
  return error == ENOENT || error == ENOTDIR ? 127 : 126;
}

}  // namespace clpulse::cli
