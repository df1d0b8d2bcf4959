#pragma once

#include <sys/types.h>

namespace clpulse::cli {

/// A second child of the supervisor, in the same process group, for what a parent cannot do itself.
/// A signal does not say whether it was sent to a process or to its group, but the monitor gets it
/// only in the second case. It also runs while the supervisor is stopped, so it can pass a SIGSTOP
/// on to the program, and continue the supervisor when the program runs again.
class SignalMonitor {
 public:
  /// All signals must be blocked. If the monitor cannot start, no signal counts as the group's.
  explicit SignalMonitor(pid_t program);
  SignalMonitor(const SignalMonitor&) = delete;
  SignalMonitor& operator=(const SignalMonitor&) = delete;
  ~SignalMonitor();

  pid_t id() const { return id_; }
  int descriptor() const { return socket_; }

  /// To be asked once for each signal that the supervisor takes.
  bool was_sent_to_group(int signal) const;
  /// Says that the supervisor is about to stop because the program has.
  void announce_stop() const;

 private:
  bool ask(int request) const;

  pid_t id_ = -1;
  int socket_ = -1;
};

}  // namespace clpulse::cli
