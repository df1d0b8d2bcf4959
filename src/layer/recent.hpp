#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>

#include "layer/layer.hpp"

namespace clpulse::layer {

/// The order in which recent commands were enqueued. It has a fixed size and takes no lock, so it
/// costs an enqueue a few nanoseconds. It forgets, and is wrong about an extension's event at a
/// reused address; the engine then finds the true order by itself, a little later.
class RecentCommands {
 public:
  static Ticket newest() { return Ticket{counter_.load(std::memory_order_relaxed)}; }
  static Ticket next() { return Ticket{counter_.fetch_add(1, std::memory_order_relaxed) + 1}; }

  static void note(cl_event event, Ticket order) {
    const std::uint64_t entry = tag_of(event) << 32 | static_cast<std::uint32_t>(order);
    slot_of(event).store(entry, std::memory_order_relaxed);
  }

  static std::optional<Ticket> order_of(cl_event event) {
    const std::uint64_t entry = slot_of(event).load(std::memory_order_relaxed);
    if (entry >> 32 != tag_of(event)) return std::nullopt;
    return static_cast<Ticket>(entry);
  }

 private:
  static constexpr int kSlotBits = 13;

  static std::uint64_t hash_of(cl_event event) {
    return std::bit_cast<std::uintptr_t>(event) * std::uint64_t{0x9E3779B97F4A7C15};
  }
  static std::uint64_t tag_of(cl_event event) { return (hash_of(event) >> 16 & 0xFFFFFFFF) | 1; }
  static std::atomic<std::uint64_t>& slot_of(cl_event event) {
    return slots_[hash_of(event) >> (64 - kSlotBits)];
  }

  static inline std::atomic<std::uint32_t> counter_ = 0;
  static inline std::array<std::atomic<std::uint64_t>, 1 << kSlotBits> slots_{};
};

}  // namespace clpulse::layer
