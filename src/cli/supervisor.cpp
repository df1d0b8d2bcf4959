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
#include "cli/renderer_process.hpp"
#include "cli/signal_monitor.hpp"
#include "os/child.hpp"
#include "os/process_view.hpp"

namespace clpulse::cli {
namespace {

struct Child {
  pid_t id;
  /// The child waits for a byte here before exec, and sends one back if exec fails.
  int socket;
};

struct InheritedSignals {
  sigset_t mask{};
  sighandler_t child_action = nullptr;
};

InheritedSignals block_all_signals() {
  sigset_t all;
  sigfillset(&all);
  InheritedSignals inherited;
  sigprocmask(SIG_BLOCK, &all, &inherited.mask);
  // If SIGCHLD were ignored, the child's status would be lost.
  inherited.child_action = std::signal(SIGCHLD, SIG_DFL);
  return inherited;
}

// Blocks all signals in this process. The child gets the mask and the actions that we inherited.
Child fork_program(const std::vector<std::string>& command) {
  static const InheritedSignals inherited = block_all_signals();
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
    std::signal(SIGCHLD, inherited.child_action);
    sigprocmask(SIG_SETMASK, &inherited.mask, nullptr);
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

// As under nohup. A blocked signal arrives all the same.
bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// Lets the child start. `poll` is called until it returns false.
Ending run_to_end(const Child& child, const SignalMonitor& monitor,
                  FunctionRef<bool(const ProcessView&)> poll) {
  const ProcessView program(std::to_string(child.id));
  send(child.socket, "!", 1, MSG_NOSIGNAL);
  sigset_t all;
  sigfillset(&all);
  const timespec interval{.tv_sec = 0, .tv_nsec = std::chrono::nanoseconds(kPollInterval).count()};
  Ending ending;
  for (bool polling = true;;) {
    siginfo_t signal{};
    const int taken = sigtimedwait(&all, &signal, polling ? &interval : nullptr);
    if (taken < 0 && polling) polling = poll(program);
    if (taken > 0 && taken != SIGCHLD) forward_signal(signal, child.id, program, monitor);
    ending.interrupted = ending.interrupted || (asks_to_end(taken) && !is_ignored(taken));
    // Before looking for a stop, or this process would follow one that is already over.
    if (take_pending(SIGCONT, &signal)) forward_signal(signal, child.id, program, monitor);

    if (waitpid(child.id, &ending.wait_status, WNOHANG | WUNTRACED) != child.id) continue;
    if (!WIFSTOPPED(ending.wait_status)) break;
    monitor.announce_stop();
    if (!is_pending(SIGCONT)) raise_with_default_action(WSTOPSIG(ending.wait_status));
  }
  char failed = 0;
  ending.started = recv(child.socket, &failed, 1, MSG_DONTWAIT) != 1;
  close(child.socket);
  return ending;
}

}  // namespace

bool asks_to_end(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT ||
         signal == SIGPIPE;
}

Ending supervise(const std::vector<std::string>& command, const ReportChannel& channel,
                 KeptStreams kept) {
  const RendererProcess renderer(channel);
  const Child child = fork_program(command);
  const SignalMonitor monitor(child.id);
  close_descriptors_except({STDERR_FILENO, kept.keeps_output ? STDOUT_FILENO : STDERR_FILENO,
                            child.socket, monitor.descriptor(), renderer.descriptor()});
  ErrorStream error_stream(ErrorStream::OnceLoaded::keep);
  return run_to_end(child, monitor, [&](const ProcessView& program) {
    if (!kept.keeps_error_stream) error_stream.close_if_unneeded(program, channel);
    return !kept.keeps_error_stream && error_stream.may_close();
  });
}

Ending supervise_and_poll(const std::vector<std::string>& command, FunctionRef<void(pid_t)> poll) {
  const Child child = fork_program(command);
  const SignalMonitor monitor(child.id);
  return run_to_end(child, monitor, [&](const ProcessView& /*program*/) {
    poll(child.id);
    return true;
  });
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
