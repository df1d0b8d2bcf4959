#pragma once

#include <atomic>

namespace clpulse::core {

/// Held across a queue's enqueue calls, so that positions are in the driver's order. It is on the
/// path of every launch, so it costs one atomic operation, and those who wait for it poll.
///
/// A driver may block in a call that should not, or call the program from it. So a thread gives up
/// after a second, or at once if it holds the lock itself, and goes on without an exact position.
class EnqueueLock {
 public:
  /// `thread` is any address that is the calling thread's own.
  bool try_lock(const void* thread) {
    const void* none = nullptr;
    return owner_.compare_exchange_strong(none, thread, std::memory_order_acquire);
  }
  bool lock_or_give_up(const void* thread);
  void unlock() { owner_.store(nullptr, std::memory_order_release); }

  /// Unlocks at the end of the scope, also if the driver's call is cancelled.
  struct Unlock {
    void operator()(EnqueueLock* lock) const { lock->unlock(); }
  };

 private:
  std::atomic<const void*> owner_ = nullptr;
};

}  // namespace clpulse::core
