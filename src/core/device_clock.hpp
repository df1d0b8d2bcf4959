#pragma once

#include <atomic>
#include <bitset>
#include <cstdint>

#include "common/guarded.hpp"
#include "core/timestamps.hpp"
#include "os/clock.hpp"

namespace clpulse::core {

/// A stretch of the host's time.
struct Interval {
  Instant began;
  Instant ended;

  Duration length() const { return ended - began; }
};

/// How far a device's clock can be trusted, and how it relates to the host's.
///
/// Thread safety: any number of threads at once. Its lock is held across no call.
class DeviceClock {
 public:
  /// It only ever gets worse.
  enum class Trust : std::uint8_t {
    trusted,
    suspect,  ///< It has given impossible timestamps, so its profiled commands are watched to end.
    absent,   ///< It gives no readings at all.
  };

  /// What the host knows of a command whose times were read.
  struct Context {
    cl_command_type type = 0;
    Interval enqueue;
    /// If not, `enqueue` is only some time after the call.
    bool enqueue_seen = true;
    /// It had ended by then.
    Instant seen;
  };

  Trust trust() const { return trust_.load(std::memory_order_relaxed); }
  void distrust(Trust level) {
    for (Trust known = trust(); known < level && !trust_.compare_exchange_weak(known, level);) {
    }
  }

  std::atomic<bool> probed = false;
  /// In nanoseconds.
  std::atomic<cl_ulong> resolution = 1;

  /// The device counts in another unit, and read `ticks` at `time`.
  void set_unit(double nanoseconds, cl_ulong ticks, Instant time);
  /// The device read `reading` nanoseconds at some time in `interval`.
  void synchronize(cl_ulong reading, Interval interval);

  /// A command's values as nanoseconds on the clock of the device's other commands. Values that are
  /// so already pass unchanged, and keep the offset up to date. Nothing, if they are of no use.
  std::optional<Timestamps> convert(const std::optional<Timestamps>& raw, const Context& context);

  /// Device time less host time, in nanoseconds.
  std::int64_t offset() const { return offset_.load(std::memory_order_relaxed); }
  cl_ulong on_device(Instant time) const {
    return static_cast<cl_ulong>(time.time_since_epoch().count() + offset());
  }

 private:
  /// One of the driver's clocks less the host's.
  struct Offset {
    std::int64_t value = 0;
    Instant adjusted = kAtOnce;
    /// How much too large the value may be, since some drivers stamp "queued" late.
    Duration doubt{};

    bool known() const { return adjusted != kAtOnce; }
    void follow(cl_ulong queued, const Context& context);
    /// How far the reading lies outside the time in which the command existed.
    Duration misfit(cl_ulong reading, const Context& context) const;
  };

  struct Unit {
    double nanoseconds = 1;
    cl_ulong first_ticks = 0;
    Instant first_time;
    Duration measured_over{};

    void refine(cl_ulong ticks, const Context& context);
    cl_ulong convert(cl_ulong ticks) const;
  };

  struct Model {
    std::optional<Unit> unit;
    Offset main;
    /// The types of command that were seen on the main clock, by their low bits.
    std::bitset<64> on_main;
    /// The clock of the other types, on a driver that has two.
    Offset second;
  };

  bool is_on_main(Model& model, cl_ulong reading, const Context& context) const;

  std::atomic<Trust> trust_ = Trust::trusted;
  std::atomic<std::int64_t> offset_ = 0;
  Guarded<Model> model_;
};

/// Whether `queued` is a reading of a running clock.
inline bool ticks(const Timestamps& raw) {
  return is_reading(raw.queued) && raw.queued != raw.ended;
}

}  // namespace clpulse::core
