#include "os/wakeup.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace clpulse::os {
namespace {

// False if the time ran out.
bool futex_wait(std::atomic<unsigned>& word, int operation, unsigned value, Duration limit) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(limit);
  const timespec time{seconds.count(), (limit - seconds).count()};
  return limit > Duration::zero() &&
         (syscall(SYS_futex, &word, operation, value, &time) == 0 || errno != ETIMEDOUT);
}

}  // namespace

void sleep_while_equal(std::atomic<unsigned>& word, unsigned value, long nanoseconds) {
  futex_wait(word, FUTEX_WAIT, value, Duration(nanoseconds));
}

void wake_sleepers_on(std::atomic<unsigned>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

void Wakeup::raise() {
  if (word_.exchange(kRaised) == kAsleep) syscall(SYS_futex, &word_, FUTEX_WAKE_PRIVATE, 1);
}

bool Wakeup::sleep(Duration limit) {
  unsigned seen = kClear;
  word_.compare_exchange_strong(seen, kAsleep);
  return seen == kRaised || futex_wait(word_, FUTEX_WAIT_PRIVATE, kAsleep, limit);
}

}  // namespace clpulse::os
