#include "cli/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "cli/blocked_signals.hpp"
#include "cli/descriptors.hpp"
#include "cli/error_stream.hpp"
#include "cli/launch.hpp"
#include "cli/process_view.hpp"
#include "cli/renderer_process.hpp"
#include "cli/signal_monitor.hpp"
#include "os/child.hpp"

namespace clpulse::cli {
namespace {

struct Child {
  pid_t id;
  /// The child waits for a byte here before exec, and sends one back if exec fails.
  int socket;
};

// Blocks all signals in this process. The child gets the mask and the actions that we inherited.
Child fork_program(const std::vector<std::string>& command) {
  sigset_t all;
  sigset_t inherited;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &inherited);
  // If SIGCHLD were ignored, the child's status would be lost.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a process");
  }
  for (int& end : ends) end = move_above_streams(end);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[0]);
    char go = 0;
    if (read(ends[1], &go, 1) != 1) raise(SIGKILL);
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    const int status = exec_command(command);
    send(ends[1], "!", 1, MSG_NOSIGNAL);
    _exit(status);
  }
  close(ends[1]);
  return {child, ends[0]};
}

void raise_with_default_action(int signal) {
  const sigset_t only = only_signal(signal);
  std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

void forward_signal(const siginfo_t& signal, pid_t child, const ProcessView& program,
                    const SignalMonitor& monitor) {
  const bool has_arrived =
      monitor.was_sent_to_group(signal.si_signo) && getpgid(child) == getpgrp();
  if (signal.si_pid == child || signal.si_pid == monitor.id()) return;
  // A program that is still stopped has not had its SIGCONT, unless the group was stopped again.
  const bool still_stopped = signal.si_signo == SIGCONT && program.is_stopped() &&
                             !is_pending(SIGTSTP) && !is_pending(SIGTTIN) && !is_pending(SIGTTOU);
  if (!has_arrived || still_stopped) kill(child, signal.si_signo);
}

// Returns the child's wait status.
int wait_for_end(pid_t child, const SignalMonitor& monitor, const ReportChannel& channel,
                 bool keeps_error_stream) {
  const ProcessView program(std::to_string(child));
  ErrorStream error_stream(ErrorStream::OnceLoaded::keep);
  sigset_t all;
  sigfillset(&all);
  const timespec interval{.tv_sec = 0, .tv_nsec = std::chrono::nanoseconds(kPollInterval).count()};
  while (true) {
    siginfo_t signal{};
    const bool polling = !keeps_error_stream && error_stream.may_close();
    const int taken = sigtimedwait(&all, &signal, polling ? &interval : nullptr);
    if (taken < 0 && polling) error_stream.close_if_unneeded(program, channel);
    if (taken > 0 && taken != SIGCHLD) forward_signal(signal, child, program, monitor);
    // Before looking for a stop, or this process would follow one that is already over.
    if (take_pending(SIGCONT, &signal)) forward_signal(signal, child, program, monitor);

    int status = 0;
    if (waitpid(child, &status, WNOHANG | WUNTRACED) != child) continue;
    if (!WIFSTOPPED(status)) return status;
    monitor.announce_stop();
    if (!is_pending(SIGCONT)) raise_with_default_action(WSTOPSIG(status));
  }
}

}  // namespace

Ending supervise(const std::vector<std::string>& command, const ReportChannel& channel,
                 KeptStreams kept) {
  const RendererProcess renderer(channel);
  const Child child = fork_program(command);
  const SignalMonitor monitor(child.id);
  close_descriptors_except({STDERR_FILENO, kept.keeps_output ? STDOUT_FILENO : STDERR_FILENO,
                            child.socket, monitor.descriptor(), renderer.descriptor()});
  send(child.socket, "!", 1, MSG_NOSIGNAL);

  const int wait_status = wait_for_end(child.id, monitor, channel, kept.keeps_error_stream);
  char failed = 0;
  const bool started = recv(child.socket, &failed, 1, MSG_DONTWAIT) != 1;
  close(child.socket);
  return {started, wait_status};
}

int pass_on(const Ending& ending) {
  if (WIFSIGNALED(ending.wait_status)) {
    const rlimit no_core{};  // Ours would replace the child's.
    setrlimit(RLIMIT_CORE, &no_core);
    raise_with_default_action(WTERMSIG(ending.wait_status));
  }
  return shell_status(ending.wait_status);
}

}  // namespace clpulse::cli
