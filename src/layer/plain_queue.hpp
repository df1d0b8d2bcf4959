// The shortcut for known queues whose commands need no more than a place in the order. It is on
// the path of every enqueue, so it is inline and takes no lock.
#pragma once

#include <array>
#include <bit>

#include "layer/queue.hpp"

namespace clpulse::layer {

/// A thread's memory of one queue.
struct PlainQueue {
  cl_command_queue handle = nullptr;
  /// Valid only during a call in which the program passes the handle, and so holds a reference.
  Queue* queue = nullptr;
  bool in_order = false;
  std::uint64_t as_of = 0;

  static inline std::atomic<std::uint64_t> changes = 1;

  void refresh(cl_command_queue its_handle);
};

/// Call after a change to anything that makes a queue plain, and in the child of a fork.
inline void outdate_plain_queues() { ++PlainQueue::changes; }

/// Null for any other queue. The answer lasts until this thread's next OpenCL call.
inline const PlainQueue* plain_queue(cl_command_queue handle) {
  constexpr int kSlotBits = 5;
  thread_local std::array<PlainQueue, 1 << kSlotBits> remembered;
  const std::uint64_t hash =
      std::bit_cast<std::uintptr_t>(handle) * std::uint64_t{0x9E3779B97F4A7C15};
  PlainQueue& entry = remembered[hash >> (64 - kSlotBits)];
  if (entry.handle != handle || entry.as_of != PlainQueue::changes) [[unlikely]]
    entry.refresh(handle);
  return entry.queue != nullptr ? &entry : nullptr;
}

}  // namespace clpulse::layer
