#pragma once

#include <csignal>
#include <ctime>

namespace clpulse::cli {

inline sigset_t only_signal(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

inline bool is_pending(int signal) {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, signal) == 1;
}

/// Takes a blocked signal off the pending list. False if it was not there.
inline bool take_pending(int signal, siginfo_t* details = nullptr) {
  const sigset_t set = only_signal(signal);
  const timespec at_once{};
  return sigtimedwait(&set, details, &at_once) == signal;
}

/// Blocks all signals for a scope, and discards the SIGCHLD of children that ended in it: pending
/// signals survive exec, and the program never had those children.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &previous_);
    had_child_signal_ = is_pending(SIGCHLD);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() {
    if (!had_child_signal_) take_pending(SIGCHLD);
    sigprocmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t previous_{};
  bool had_child_signal_ = false;
};

}  // namespace clpulse::cli
