// State that is safe across exit and fork. Any thread may call these.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "common/guarded.hpp"

namespace clpulse::os {

/// How many forks lie between this process and the one that loaded us.
inline std::atomic<unsigned> forks = 0;

/// Starts counting `forks`. Call it before any per_process.
void count_forks();

/// This process's one T, made on first use. It is never destroyed, since exit leaves other threads
/// running. The child of a fork gets a new one: a thread that it lacks may have locked the
/// parent's.
template <typename T>
[[gnu::always_inline]] inline T& per_process() {
  struct Slot {
    unsigned made_after = forks.load(std::memory_order_relaxed);
    Slot* parents = nullptr;  // Only so that leak checkers see it.
    T value;
  };
  static std::atomic<Slot*> current = nullptr;
  Slot* slot = current.load(std::memory_order_acquire);
  if (slot != nullptr && slot->made_after == forks.load(std::memory_order_relaxed)) [[likely]] {
    return slot->value;
  }
  return [](Slot* known) __attribute__((noinline)) -> T& {
    auto* fresh = new Slot{.parents = known};
    if (current.compare_exchange_strong(known, fresh)) return fresh->value;
    delete fresh;
    return known->value;
  }(slot);
}

/// Locks the one T that the child of a fork inherits, and that is never destroyed either. A fork
/// waits for the lock, so the child finds the value whole.
template <typename T>
LockedAccess<T> lock_inherited() {
  static auto* const guarded = [] {
    static thread_local LockedAccess<T>* held = nullptr;
    const auto unlock = [] { delete std::exchange(held, nullptr); };
    pthread_atfork([] { held = new LockedAccess<T>(lock_inherited<T>()); }, unlock, unlock);
    return new Guarded<T>;
  }();
  return guarded->lock();
}

/// Ends the process as an uncaught exception in the program would.
[[noreturn]] void terminate_as_program();

/// Copies from an address that may be unmapped, or changing. Sanitizers do not see the read.
enum class Peek : std::uint8_t { copied, unmapped, not_allowed };
Peek peek(std::uintptr_t address, std::span<char> into);

}  // namespace clpulse::os
