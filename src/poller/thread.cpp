#include "poller/thread.hpp"

#include <pthread.h>

#include <csignal>

#include "poller/state.hpp"

namespace clpulse::poller {

ThisThread& this_thread() {
  thread_local ThisThread self;
  return self;
}

bool start_thread(void* (*body)(void*), void* argument, const char* name) noexcept {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  // Faults must reach their handlers: POCL catches SIGFPE, and may run kernels on any thread.
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT}) {
    sigdelset(&blocked, fault);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  pthread_t thread{};
  const bool started = pthread_create(&thread, nullptr, body, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (!started) return false;
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return true;
}

}  // namespace clpulse::poller
