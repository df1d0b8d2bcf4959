#pragma once

#include <CL/cl.h>

#include <atomic>
#include <string>

#include "core/device_clock.hpp"

namespace clpulse::core {

struct Note;

/// What is known of a device. It lasts as long as the process.
struct Device {
  cl_device_id handle = nullptr;
  cl_platform_id platform = nullptr;
  std::string name;
  /// OpenCL 1.2 or later.
  bool is_cpu = false;
  bool has_marker_lists = true;
  DeviceClock clock;
  /// What the reports call it, once they have met it.
  std::atomic<const Note*> label = nullptr;
};

/// These throw std::bad_alloc.
Device& device_for(cl_device_id handle);
/// Null if the driver names none.
Device* first_device_of(cl_context context);

}  // namespace clpulse::core
