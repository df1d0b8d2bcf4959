#pragma once

#include <atomic>
#include <cstdint>

#include "layer/layer.hpp"
#include "poller/quirks.hpp"
#include "report/records.hpp"

namespace clpulse::layer {

/// What the layer knows of a device. It lasts as long as the process.
struct Device {
  cl_device_id handle = nullptr;
  poller::DeviceNames names;
  poller::Quirks quirks;
  /// OpenCL 1.2 or later.
  bool has_marker_lists = true;

  std::atomic<bool> clock_probed = false;
  /// It has given impossible timestamps, so the engine watches its profiled commands end.
  std::atomic<bool> clock_suspect = false;
  /// It gives no readings at all.
  std::atomic<bool> clockless = false;
  /// Device time less host time, in nanoseconds.
  std::atomic<std::int64_t> clock_offset = 0;
  /// What reports call it, once they have met it.
  std::atomic<const report::DeviceLabel*> label = nullptr;
};

/// Whether any device met so far has Quirks::fragile_failures, or Quirks::destroys_early.
inline std::atomic<bool> any_fragile_device = false;
inline std::atomic<bool> any_device_destroys_early = false;

Device& device_for(cl_device_id handle);

}  // namespace clpulse::layer
