#pragma once

#include <CL/cl.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace clpulse::core {

class Queue;

/// Finds most of the program's queues with no lock. An entry stays from the queue's creation to the
/// program's last release, so it cannot change under a caller who holds the handle.
///
/// Thread safety: `find` needs no lock. The others need the model's.
class QueueCache {
 public:
  Queue* find(cl_command_queue handle) const {
    for (const Entry& entry : set_of(handle)) {
      if (entry.handle.load(std::memory_order_acquire) == handle) {
        return handle != nullptr ? entry.queue : nullptr;
      }
    }
    return nullptr;
  }

  /// It does nothing if there is no room.
  void insert(cl_command_queue handle, Queue& queue) {
    erase(handle);
    for (Entry& entry : set_of(handle)) {
      if (entry.handle.load(std::memory_order_relaxed) != nullptr) continue;
      entry.queue = &queue;
      return entry.handle.store(handle, std::memory_order_release);
    }
  }

  void erase(cl_command_queue handle) {
    for (Entry& entry : set_of(handle)) {
      if (entry.handle.load(std::memory_order_relaxed) == handle) entry.handle = nullptr;
    }
  }

 private:
  struct Entry {
    std::atomic<cl_command_queue> handle = nullptr;
    Queue* queue = nullptr;
  };
  using Set = std::array<Entry, 4>;
  static constexpr int kSetBits = 8;

  Set& set_of(cl_command_queue handle) const {
    return sets_[std::bit_cast<std::uintptr_t>(handle) * std::uint64_t{0x9E3779B97F4A7C15} >>
                 (64 - kSetBits)];
  }

  mutable std::array<Set, 1 << kSetBits> sets_;
};

}  // namespace clpulse::core
