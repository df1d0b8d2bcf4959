#pragma once

#include <sys/types.h>

#include <ctime>

namespace clpulse::differential {

/// Lets another thread learn that this one is well inside the blocking call that it makes next.
class BlockedThread {
 public:
  BlockedThread();
  /// Returns once the thread is asleep, or has spun for longer than entering a call takes.
  void await() const;

 private:
  pid_t thread_;
  clockid_t cpu_clock_{};
};

}  // namespace clpulse::differential
