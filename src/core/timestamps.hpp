// The arithmetic of judging and repairing one command's timestamps.
#pragma once

#include <cstdint>
#include <optional>

#include "clpulse/timestamps.hpp"

namespace clpulse::core {

/// Whether a value can be a reading of a clock. Drivers without one give 0, or count from it.
constexpr bool is_reading(cl_ulong time) { return time > 1000; }

/// Whether the values are all readings, and in order.
bool plausible(const Timestamps& times);

/// Whether they are also not all the same.
inline bool healthy(const std::optional<Timestamps>& raw) {
  return raw && plausible(*raw) && raw->queued != raw->ended;
}

/// What is known of a command apart from the driver's values, on the same clock as they are.
struct Evidence {
  cl_ulong enqueued = 0;
  /// The span in which it must have run, by the host's observations.
  cl_ulong not_before = 0;
  cl_ulong seen_ended = 0;
  /// The end of the command ahead of it in an in-order queue, or zero.
  cl_ulong previous_ended = 0;
  /// The driver stamped that end, and rightly so far as is known.
  bool previous_is_exact = false;
  /// The longest that it can have been from its enqueue to its end, or zero.
  cl_ulong longest_life = 0;
  /// The driver's own values for the command ahead, which this one's cannot equal.
  std::optional<Timestamps> previous_raw;
  bool is_marker = false;
  /// It was one of `batch_size` commands seen to end at once, at place `batch_index`.
  std::uint32_t batch_index = 0;
  std::uint32_t batch_size = 1;
};

/// An end that is stamped less late than this passes.
inline constexpr cl_ulong kLeastLateness = 300'000;

/// Non-zero, ordered times. Values that are possible pass unchanged.
Timestamps repair(const std::optional<Timestamps>& raw, const Evidence& evidence);

}  // namespace clpulse::core
