#include "os/process.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <ctime>

namespace clpulse::os {

void count_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

void terminate_as_program() {
  // The layer has a C++ runtime of its own. The program's handler is in the other one.
  if (void* terminate = dlsym(RTLD_DEFAULT, "_ZSt9terminatev")) {
    reinterpret_cast<void (*)()>(terminate)();
  }
  std::abort();
}

void sleep_while_equal(std::atomic<unsigned>& word, unsigned value, long nanoseconds) {
  const timespec limit{0, nanoseconds};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &limit);
}

void wake_sleepers_on(std::atomic<unsigned>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

}  // namespace clpulse::os
