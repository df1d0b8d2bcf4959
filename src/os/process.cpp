#include "os/process.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "os/thread.hpp"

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

Peek peek(std::uintptr_t address, std::span<char> into) {
  const int callers_errno = errno;
  const iovec to{into.data(), into.size()};
  const iovec from{std::bit_cast<void*>(address), into.size()};
  const long copied = syscall(SYS_process_vm_readv, thread_id(), &to, 1UL, &from, 1UL, 0UL);
  const bool refused = copied < 0 && errno != EFAULT;
  errno = callers_errno;
  if (refused) return Peek::not_allowed;
  return copied == static_cast<long>(into.size()) ? Peek::copied : Peek::unmapped;
}

}  // namespace clpulse::os
