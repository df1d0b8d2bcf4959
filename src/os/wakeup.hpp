// Sleeping on a word of memory. Any thread may call these.
#pragma once

#include <atomic>

#include "os/clock.hpp"

namespace clpulse::os {

/// Sleeps while `word`, which other processes may share, holds `value`, for at most `nanoseconds`.
void sleep_while_equal(std::atomic<unsigned>& word, unsigned value, long nanoseconds);
void wake_sleepers_on(std::atomic<unsigned>& word);

/// A flag that one thread spins or sleeps on. A condition variable would cost that thread a second
/// system call each time, because glibc then takes the mutex back as if it were contended.
class Wakeup {
 public:
  void clear() { word_.store(kClear, std::memory_order_relaxed); }
  bool raised() const { return word_.load(std::memory_order_relaxed) == kRaised; }
  void raise();
  /// False if the time ran out. A signal handler may end it early.
  bool sleep(Duration limit);

 private:
  enum : unsigned { kClear, kAsleep, kRaised };
  std::atomic<unsigned> word_ = kClear;
};

}  // namespace clpulse::os
