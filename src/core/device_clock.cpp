#include "core/device_clock.hpp"

#include <algorithm>
#include <array>
#include <thread>

#include "core/model.hpp"

namespace clpulse::core {
namespace {

using namespace std::chrono_literals;

// Two clocks drift apart by less than one part in this many.
constexpr std::int64_t kDriftDivisor = 1000;

// The device may be busy with work that waits for this very thread, so the probe cannot block.
bool ends_soon(cl_command_queue queue, cl_event event) {
  cl().clFlush(queue);
  const Instant deadline = steady_now() + 200ms;
  while (status_of(event) > CL_COMPLETE) {
    if (steady_now() > deadline) return false;
    std::this_thread::sleep_for(20us);
  }
  return cl().clWaitForEvents(1, &event) == CL_SUCCESS;
}

// On some drivers a queue's last release waits, so that is left until the command has ended.
void leave_to_poller(cl_event event) {
  cl_int error = CL_SUCCESS;
  const CommandRef command = hold(event, error);
  const Locked state = lock();
  if (command) command->keep_until_end = true;
}

}  // namespace

void DeviceClock::probe(cl_context context, cl_device_id device) {
  if (trust() != Trust::trusted || probed_.exchange(true)) return;
  const os::NoCancellation no_cancellation;
  cl_command_queue queue =
      cl().clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, nullptr);
  if (queue == nullptr) return;
  if (cl_mem buffer = cl().clCreateBuffer(context, CL_MEM_READ_WRITE, 64, nullptr, nullptr)) {
    probed_ = run_probe(queue, buffer);
    cl().clReleaseMemObject(buffer);
  }
  cl().clReleaseCommandQueue(queue);
}

// False if the device was too busy.
bool DeviceClock::run_probe(cl_command_queue queue, cl_mem buffer) {
  static constexpr std::array<char, 64> kData{};
  std::optional<Timestamps> previous;
  bool any_reading = false;
  for (int round = 0; round < 4 || (round < 16 && !synchronized()); ++round) {
    cl_event write = nullptr;
    const Instant called = steady_now();
    if (cl().clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, kData.size(), kData.data(), 0,
                                  nullptr, &write) != CL_SUCCESS) {
      return true;
    }
    const Instant returned = steady_now();
    const bool ended = ends_soon(queue, write);
    const std::optional<Timestamps> raw = ended ? read_times(write) : std::nullopt;
    if (!ended) leave_to_poller(write);
    cl().clReleaseEvent(write);
    if (!ended) return false;
    if (ticks(raw, previous)) synchronize(raw->queued, called, returned);
    if (!healthy(raw) || raw == previous) distrust(Trust::suspect);
    any_reading = any_reading || (raw && is_reading(raw->ended));
    previous = raw;
  }
  if (!any_reading) distrust(Trust::absent);
  return true;
}

// The two times bound the offset on both sides. Some drivers stamp "queued" after the enqueue call
// has returned, so the offset rises no faster than a clock can drift.
void DeviceClock::synchronize(cl_ulong queued, Instant earliest, Instant latest) {
  const auto offset_at = [&](Instant time) {
    return static_cast<std::int64_t>(queued) - time.time_since_epoch().count();
  };
  const Instant adjusted = adjusted_.load(std::memory_order_relaxed);
  const std::int64_t drift = std::max(earliest - adjusted, 0ns).count() / kDriftDivisor;
  const std::int64_t fitting = std::clamp(offset(), offset_at(latest), offset_at(earliest));
  offset_.store(adjusted == kAtOnce ? offset_at(earliest) : std::min(fitting, offset() + drift),
                std::memory_order_relaxed);
  adjusted_.store(std::max(adjusted, earliest), std::memory_order_relaxed);
}

std::optional<Timestamps> read_times(cl_event event) {
  Timestamps times;
  const auto read = [&](cl_profiling_info name, cl_ulong& value) {
    return cl().clGetEventProfilingInfo(event, name, sizeof value, &value, nullptr) == CL_SUCCESS;
  };
  if (read(CL_PROFILING_COMMAND_QUEUED, times.queued) &&
      read(CL_PROFILING_COMMAND_SUBMIT, times.submitted) &&
      read(CL_PROFILING_COMMAND_START, times.started) &&
      read(CL_PROFILING_COMMAND_END, times.ended)) {
    return times;
  }
  return std::nullopt;
}

}  // namespace clpulse::core
