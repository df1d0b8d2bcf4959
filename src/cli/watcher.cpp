#include "cli/watcher.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "cli/blocked_signals.hpp"
#include "cli/descriptors.hpp"
#include "cli/error_stream.hpp"
#include "os/child.hpp"
#include "os/message.hpp"
#include "os/process_view.hpp"

namespace clpulse::cli {
namespace {

// `pidfd` is negative before Linux 5.3 and in some sandboxes. Then the end is found in /proc.
void watch(const ProcessView& program, int pidfd, const ReportChannel& channel,
           const std::string& warning) {
  ErrorStream error_stream(ErrorStream::OnceLoaded::close);
  pollfd end{.fd = pidfd, .events = POLLIN, .revents = 0};
  while (true) {
    const bool polling = error_stream.may_close() || pidfd < 0;
    if (poll(&end, 1, polling ? static_cast<int>(kPollInterval.count()) : -1) > 0) break;
    if (pidfd < 0 && program.has_ended()) break;
    error_stream.close_if_unneeded(program, channel);
  }
  const ReportChannel::Report report = channel.read();
  channel.remove();  // First, because a full pipe can block the message.
  if (report.exists && !report.layer_loaded) say(warning);
}

// Forks again and exits, which leaves the watcher to init. Its signals stay blocked for good.
[[noreturn]] void detach_and_watch(const ProcessView& program, int pidfd,
                                   const ReportChannel& channel,
                                   const std::function<std::string()>& warning) {
  try {
    setsid();
    close_descriptors_except({STDERR_FILENO, program.descriptor(), pidfd});
    // Worked out before the program starts, so that it follows the program's end at once.
    const std::string text = warning();
    [[maybe_unused]] const int moved = chdir("/");  // Or the folder could not be unmounted.
    const pid_t watcher = fork();
    if (watcher < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (watcher == 0) watch(program, pidfd, channel, text);
  } catch (const std::exception& error) {
    channel.remove();
    say(std::string("cannot watch whether the layer loads: ") + error.what());
  }
  _exit(0);
}

}  // namespace

void start_watcher(const ReportChannel& channel, const std::function<std::string()>& warning) {
  const BlockedSignals blocked;
  const ProcessView program("self");
  const int pidfd = move_above_streams(static_cast<int>(syscall(SYS_pidfd_open, getpid(), 0)));

  // A subreaper would adopt the watcher, and then wait() in the program would block on it.
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  if (is_subreaper != 0) prctl(PR_SET_CHILD_SUBREAPER, 0UL);

  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) detach_and_watch(program, pidfd, channel, warning);
  waitpid(child, nullptr, 0);

  if (is_subreaper != 0) prctl(PR_SET_CHILD_SUBREAPER, 1UL);
  close(pidfd);
}

}  // namespace clpulse::cli
