#pragma once

#include <cstdint>
#include <optional>

#include "poller/clock.hpp"
#include "poller/request.hpp"

namespace clpulse::poller {

/// Where a command's start and end come from.
enum class TimeSource : std::uint8_t {
  driver,    ///< The driver's values, unchanged.
  repaired,  ///< The driver's, moved as little as makes them possible.
  host,      ///< When the completion thread saw this command and the one before it end.
  batch,     ///< The same, but several ended together: the span is theirs, in equal shares.
};

/// Nanoseconds on the device's clock, or on the host's where the device has none.
struct Times {
  cl_ulong queued = 0;
  cl_ulong submitted = 0;
  cl_ulong started = 0;
  cl_ulong ended = 0;
  TimeSource source = TimeSource::driver;

  friend bool operator==(const Times&, const Times&) = default;
};

/// The driver's four values, or nothing if it refuses any.
std::optional<Times> read_times(const Driver& driver, cl_event event);

/// Whether a value can be a reading of a clock. Drivers without one give 0, or count from it.
constexpr bool is_reading(cl_ulong time) { return time > 1000; }

/// Whether the values are all readings, and in order.
bool plausible(const Times& times);

/// What is known of a command apart from the driver's values, on the same clock as they are.
struct Evidence {
  cl_ulong enqueued = 0;
  /// The span in which it must have run, by the host's observations.
  cl_ulong not_before = 0;
  cl_ulong seen_ended = 0;
  /// The end of the command ahead of it in an in-order queue, or zero.
  cl_ulong previous_ended = 0;
  /// The driver's own values for the command ahead, which this one's cannot equal.
  std::optional<Times> previous_raw;
  bool is_marker = false;
  /// It was one of `batch_size` commands seen to end at once, at place `batch_index`.
  std::uint32_t batch_index = 0;
  std::uint32_t batch_size = 1;
};

/// Non-zero, ordered times. Values that are possible pass unchanged.
Times repair(const std::optional<Times>& raw, const Evidence& evidence);

}  // namespace clpulse::poller
