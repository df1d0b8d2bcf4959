#include "core/enqueue_lock.hpp"

#include <algorithm>
#include <thread>

#include "common/guarded.hpp"
#include "os/clock.hpp"
#include "os/thread.hpp"

namespace clpulse::core {

bool EnqueueLock::lock_or_give_up(const void* thread) {
  using namespace std::chrono_literals;
  if (try_lock(thread)) return true;
  if (owner_.load(std::memory_order_relaxed) == thread) return false;
  const os::NoCancellation no_cancellation;
  const Instant began = steady_now();
  for (Duration waited = 0ns; waited < 1s; waited = steady_now() - began) {
    if (owner_.load(std::memory_order_relaxed) == nullptr && try_lock(thread)) return true;
    waited < 10us ? relax() : std::this_thread::sleep_for(std::min<Duration>(waited / 8, 1ms));
  }
  return false;
}

}  // namespace clpulse::core
