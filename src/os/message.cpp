#include "os/message.hpp"

#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "os/thread.hpp"

namespace clpulse {

void say(std::string_view text) noexcept {
  const auto piece = [](std::string_view part) {
    return iovec{const_cast<char*>(part.data()), part.size()};
  };
  const std::array line{piece("clpulse: "), piece(text), piece("\n")};
  const os::NoCancellation no_cancellation;
  const int callers_errno = errno;
  while (writev(STDERR_FILENO, line.data(), line.size()) < 0 && errno == EINTR) continue;
  errno = callers_errno;
}

void say_unless_blocked(std::string_view text) noexcept {
  const os::NoCancellation no_cancellation;
  pollfd stream{STDERR_FILENO, POLLOUT, 0};
  if (poll(&stream, 1, 0) == 1 && stream.revents == POLLOUT) say(text);
}

}  // namespace clpulse
