#include "cli/launch.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>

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

Ending supervise(const std::vector<std::string>& command) {
  sigset_t handled;
  sigset_t inherited;
  sigfillset(&handled);
  for (const int job_control : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&handled, job_control);
  sigprocmask(SIG_BLOCK, &handled, &inherited);
  // If SIGCHLD were ignored, the child's status would be lost.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> failure{};  // Closed by a successful exec.
  const pid_t parent = getpid();
  const pid_t child = pipe2(failure.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL);
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited, nullptr);
    const int status = exec_command(command);
    [[maybe_unused]] const ssize_t written = write(failure[1], "!", 1);
    _exit(status);
  }
  close(failure[1]);
  char failed = 0;
  Ending ending{.started = read(failure[0], &failed, 1) == 0};
  close(failure[0]);

  while (waitpid(child, &ending.wait_status, WNOHANG) == 0) {
    siginfo_t signal{};
    if (sigwaitinfo(&handled, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    // The terminal signals the whole group, and so has reached the child already.
    const bool for_us_alone =
        signal.si_signo == SIGALRM || (signal.si_signo == SIGHUP && getsid(0) == parent);
    const bool from_terminal = signal.si_code == SI_KERNEL && !for_us_alone;
    if (!from_terminal && signal.si_pid != child) kill(child, signal.si_signo);
  }
  return ending;
}

int pass_on(const Ending& ending) {
  if (WIFSIGNALED(ending.wait_status)) {
    const int signal = WTERMSIG(ending.wait_status);
    const rlimit no_core{};  // Ours would replace the child's.
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(signal, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    raise(signal);
  }
  return shell_status(ending.wait_status);
}

}  // namespace clpulse::cli
