#pragma once

#include <atomic>
#include <cstdint>

#include "core/timestamps.hpp"
#include "os/clock.hpp"

namespace clpulse::core {

/// How far a device's clock can be trusted, and how it relates to the host's.
///
/// Thread safety: any number of threads at once.
class DeviceClock {
 public:
  /// It only ever gets worse.
  enum class Trust : std::uint8_t {
    trusted,
    suspect,  ///< It has given impossible timestamps, so its profiled commands are watched to end.
    absent,   ///< It gives no readings at all.
  };

  Trust trust() const { return trust_.load(std::memory_order_relaxed); }
  void distrust(Trust level) {
    for (Trust known = trust(); known < level && !trust_.compare_exchange_weak(known, level);) {
    }
  }

  /// Once for each device: times a few tiny commands on a queue of our own.
  void probe(cl_context context, cl_device_id device);

  /// The device stamped `queued` between these two times of the host's.
  void synchronize(cl_ulong queued, Instant earliest, Instant latest);
  bool synchronized() const { return adjusted_.load() != kAtOnce; }
  /// Device time less host time, in nanoseconds.
  std::int64_t offset() const { return offset_.load(std::memory_order_relaxed); }
  cl_ulong on_device(Instant time) const {
    return static_cast<cl_ulong>(time.time_since_epoch().count() + offset());
  }

 private:
  bool run_probe(cl_command_queue queue, cl_mem buffer);

  std::atomic<Trust> trust_ = Trust::trusted;
  std::atomic<bool> probed_ = false;
  std::atomic<std::int64_t> offset_ = 0;
  std::atomic<Instant> adjusted_ = kAtOnce;
};

/// The driver's four values, or nothing if it refuses any.
std::optional<Timestamps> read_times(cl_event event);

/// Whether `queued` is a fresh reading of a running clock.
inline bool ticks(const std::optional<Timestamps>& raw, const std::optional<Timestamps>& previous) {
  return raw && is_reading(raw->queued) && raw->queued != raw->ended && raw != previous;
}

}  // namespace clpulse::core
