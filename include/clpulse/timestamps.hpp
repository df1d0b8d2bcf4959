// A command's times, and how they were found.
#pragma once

#include <CL/cl.h>

#include <chrono>

namespace clpulse {

/// Where a time comes from, the most exact first.
enum class TimeSource {
  driver,    ///< The driver's values, unchanged.
  repaired,  ///< The driver's, moved as little as makes them possible.
  host,      ///< When the completion thread saw the command, and the one before it, end.
  batch,     ///< The same, but several ended together and share the span equally.
  unknown,   ///< The driver has none, and the command ended before it was adopted: no duration.
};

/// Nanoseconds on the device's clock, or on the host's where the device shows none. They are never
/// zero, and always in this order.
///
/// Thread safety: a plain value.
struct Timestamps {
  cl_ulong queued = 0;
  cl_ulong submitted = 0;
  cl_ulong started = 0;
  cl_ulong ended = 0;
  TimeSource source = TimeSource::driver;

  std::chrono::nanoseconds duration() const { return std::chrono::nanoseconds(ended - started); }
  friend bool operator==(const Timestamps&, const Timestamps&) = default;
};

}  // namespace clpulse
