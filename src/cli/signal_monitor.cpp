#include "cli/signal_monitor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <utility>

#include "cli/blocked_signals.hpp"
#include "cli/descriptors.hpp"
#include "os/child.hpp"
#include "os/process_view.hpp"

namespace clpulse::cli {
namespace {

// Every other request is the number of a signal.
constexpr int kAboutToStop = 0;

bool becomes_readable(int socket) {
  pollfd readable{.fd = socket, .events = POLLIN, .revents = 0};
  return poll(&readable, 1, static_cast<int>(kPollInterval.count())) > 0;
}

class Monitor {
 public:
  Monitor(pid_t supervisor, pid_t program)
      : supervisor_id_(supervisor),
        program_id_(program),
        supervisor_(std::to_string(supervisor)),
        program_(std::to_string(program)) {}

  void serve(int socket) {
    while (true) {
      const bool asked = becomes_readable(socket);
      note_group_continue();
      if (!asked) {
        match_states();
        continue;
      }
      int request = 0;
      if (recv(socket, &request, sizeof request, 0) <= 0) return;
      const bool reply = answer(request);
      send(socket, &reply, sizeof reply, MSG_NOSIGNAL);
    }
  }

 private:
  bool take_group_signal(int signal) const {
    siginfo_t details{};
    return take_pending(signal, &details) && details.si_pid != supervisor_id_;
  }

  // The supervisor may never ask about a SIGCONT, because a stop signal discards a pending one.
  bool note_group_continue() {
    if (!take_group_signal(SIGCONT)) return false;
    group_continued_ = true;
    stop_is_shared_ = false;
    return true;
  }

  void match_states() {
    if (!supervisor_.is_stopped()) return;
    if (program_.is_stopped()) {
      stop_is_shared_ = true;
      return;
    }
    if (stop_is_shared_ || program_.has_ended()) {
      kill(supervisor_id_, SIGCONT);  // The program was continued alone, or killed.
      return;
    }
    kill(program_id_, SIGSTOP);
    if (note_group_continue()) kill(program_id_, SIGCONT);  // The stop came too late.
  }

  bool answer(int request) {
    if (request == kAboutToStop) {
      stop_is_shared_ = true;
      group_continued_ = false;
      return false;
    }
    if (request != SIGCONT) return take_group_signal(request);
    // An earlier stop signal is cancelled, and a later one must be sent again after the SIGCONT.
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) take_pending(signal);
    stop_is_shared_ = false;
    return std::exchange(group_continued_, false);
  }

  pid_t supervisor_id_;
  pid_t program_id_;
  ProcessView supervisor_;
  ProcessView program_;
  bool stop_is_shared_ = false;  // Both processes have stopped since the last SIGCONT.
  bool group_continued_ = false;
};

}  // namespace

SignalMonitor::SignalMonitor(pid_t program) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  for (int& end : ends) end = move_above_streams(end);
  const pid_t supervisor = getpid();
  id_ = fork();
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // If `pkill clpulse` reached both processes, it would look like a signal to the group.
    prctl(PR_SET_NAME, "signal-monitor");
    close_descriptors_except({ends[1]});
    Monitor(supervisor, program).serve(ends[1]);
    _exit(0);
  }
  close(ends[1]);
  socket_ = ends[0];
}

SignalMonitor::~SignalMonitor() {
  close(socket_);
  if (id_ < 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool SignalMonitor::ask(int request) const {
  if (send(socket_, &request, sizeof request, MSG_NOSIGNAL) < 0) return false;
  // The monitor may have been stopped with the group, and only the supervisor continued.
  while (!becomes_readable(socket_)) kill(id_, SIGCONT);
  bool answer = false;
  return recv(socket_, &answer, sizeof answer, 0) > 0 && answer;
}

// Linux signals a group's newest member first, so the monitor has the signal by now.
bool SignalMonitor::was_sent_to_group(int signal) const {
  if (!ask(signal)) return false;
  // Repeats of an ordinary signal merge while it is pending, so the monitor may have got one where
  // the supervisor gets two.
  while (signal < SIGRTMIN && signal != SIGCONT && take_pending(signal)) ask(signal);
  return true;
}

void SignalMonitor::announce_stop() const { ask(kAboutToStop); }

}  // namespace clpulse::cli
