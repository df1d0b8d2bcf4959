// What all workloads use.
#pragma once

#include <malloc.h>

#include <ctime>

#include "doctor/rig.hpp"

namespace clpulse::bench {

using Arguments = std::vector<std::string>;

/// What lasts from turn to turn.
struct Stage {
  Stage(cl_device_id device, Arguments its_arguments)
      : rig(device), arguments(std::move(its_arguments)) {}

  cl_command_queue queue(std::size_t index = 0, cl_command_queue_properties properties = 0) {
    while (queues.size() <= index) queues.push_back(rig.queue(properties));
    return queues[index];
  }

  cl_mem buffer(std::size_t index, std::size_t bytes) {
    while (buffers.size() <= index) buffers.push_back(rig.buffer(bytes));
    return buffers[index];
  }

  doctor::Rig rig;
  const Arguments arguments;
  std::vector<cl_command_queue> queues;
  std::vector<cl_mem> buffers;
};

inline double microseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e6 + static_cast<double>(time.tv_nsec) / 1e3;
}
inline double now() { return microseconds_on(CLOCK_MONOTONIC); }

inline double heap_bytes() {
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

inline void launch(cl_command_queue queue, cl_kernel kernel, cl_event* event) {
  const std::size_t size = 1;
  doctor::ok(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size, &size, 0, nullptr, event),
             "clEnqueueNDRangeKernel");
}

}  // namespace clpulse::bench
