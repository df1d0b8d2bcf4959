#pragma once

#include <cstddef>
#include <mutex>
#include <utility>

namespace clpulse {

/// What one thread writes often is kept this far from what another reads.
inline constexpr std::size_t kCacheLine = 64;

/// Tells the processor that this is a spin.
inline void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// For a lock whose holders are brief: to sleep would cost both threads far more than to try again.
template <typename Lockable>
void lock_after_spinning(Lockable& lock) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (lock.try_lock()) return;
    relax();
  }
  lock.lock();
}

/// A Guarded value, locked for as long as this object lives.
template <typename T>
class LockedAccess {
 public:
  LockedAccess(std::mutex& mutex, T& value) : lock_(mutex, std::defer_lock), value_(&value) {
    lock();
  }

  T* operator->() const { return value_; }
  T& operator*() const { return *value_; }
  void lock() {  // The first try is inline.
    if (!lock_.try_lock()) lock_after_spinning(lock_);
  }
  void unlock() { lock_.unlock(); }
  /// For std::condition_variable.
  std::unique_lock<std::mutex>& native() { return lock_; }

 private:
  std::unique_lock<std::mutex> lock_;
  T* value_;
};

/// A value that can be reached only while its mutex is held.
template <typename T>
class Guarded {
 public:
  using Access = LockedAccess<T>;

  Guarded() : value_() {}
  template <typename... Args>
  explicit Guarded(Args&&... args) : value_(std::forward<Args>(args)...) {}

  Access lock() { return Access(mutex_, value_); }

 private:
  std::mutex mutex_;
  T value_;
};

}  // namespace clpulse
