#include "core/clock_probe.hpp"

#include <array>
#include <thread>
#include <vector>

#include "core/model.hpp"

namespace clpulse::core {
namespace probing {
namespace {

using namespace std::chrono_literals;
using Trust = DeviceClock::Trust;

constexpr int kLeastRounds = 4;
constexpr int kMostRounds = 32;
constexpr Duration kLongestPause = 16ms;
// A unit within this share of a nanosecond is one.
constexpr double kUnitTolerance = 0.1;

struct Sample {
  cl_ulong queued = 0;
  DeviceClock::Context context{.type = CL_COMMAND_WRITE_BUFFER};
};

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

// What is known of the clock's unit, from least to most.
enum class Unit { unknown, not_nanoseconds, measured };

Unit judge_unit(DeviceClock& clock, const Sample& first, const Sample& last) {
  if (last.queued <= first.queued) return Unit::unknown;
  const auto unit_over = [&](Duration time) {
    return static_cast<double>(time.count()) / static_cast<double>(last.queued - first.queued);
  };
  const Duration between = last.context.enqueue.began - first.context.enqueue.began;
  if (std::abs(unit_over(between) - 1) < kUnitTolerance) return Unit::measured;
  // It must be wrong whenever in each command's life the driver stamped it.
  const Duration coarseness(2 * clock.resolution);
  const double least = unit_over(last.context.enqueue.began - first.context.seen - coarseness);
  const double most = unit_over(last.context.seen - first.context.enqueue.began + coarseness);
  if (least < 1 + kUnitTolerance / 2 && most > 1 - kUnitTolerance / 2) return Unit::unknown;
  const Duration error = first.context.enqueue.length() + last.context.enqueue.length();
  if (least <= 0 || most > 1.25 * least || error > between / 100) return Unit::not_nanoseconds;
  clock.set_unit(unit_over(between), first.queued, first.context.enqueue.began);
  return Unit::measured;
}

// False if the device was too busy.
bool run(DeviceClock& clock, Driver& driver, cl_command_queue queue, cl_mem buffer) {
  static constexpr std::array<char, 64> kData{};
  std::optional<Timestamps> previous;
  std::vector<Sample> samples;
  bool any_reading = false;
  Unit unit = Unit::unknown;
  Duration pause = 0ms;
  // A busy machine spoils samples, so a unit that is known to be wrong gets more time.
  const auto goes_on = [&, deadline = steady_now() + 1s](int round) {
    if (unit == Unit::not_nanoseconds) return steady_now() < deadline;
    return round < kLeastRounds ||
           (unit == Unit::unknown && round < kMostRounds && pause <= kLongestPause);
  };
  for (int round = 0; goes_on(round); ++round) {
    cl_event write = nullptr;
    Sample sample;
    sample.context.enqueue.began = steady_now();
    cl_int error = CL_SUCCESS;
    driver.run_apart([&] {
      error = cl().clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, kData.size(), kData.data(), 0,
                                        nullptr, &write);
    });
    if (error != CL_SUCCESS) return true;
    sample.context.enqueue.ended = steady_now();
    const bool ended = ends_soon(queue, write);
    sample.context.seen = steady_now();
    const std::optional<Timestamps> raw = ended ? read_times(write) : std::nullopt;
    if (!ended) leave_to_poller(write);
    cl().clReleaseEvent(write);
    if (!ended) return false;
    if (!healthy(raw) || raw == previous) clock.distrust(Trust::suspect);
    any_reading = any_reading || (raw && is_reading(raw->ended));
    if (std::exchange(previous, raw) == raw || !raw || !ticks(*raw)) continue;

    sample.queued = raw->queued;
    for (const Sample& earlier : samples) {
      if (unit != Unit::measured) unit = std::max(unit, judge_unit(clock, earlier, sample));
    }
    samples.push_back(sample);
    clock.convert(raw, sample.context);
    if (unit == Unit::measured || round + 1 < kLeastRounds) continue;
    std::this_thread::sleep_for(std::min(pause, kLongestPause));
    pause = std::clamp<Duration>(2 * pause, 1ms, 2 * kLongestPause);
  }
  if (!any_reading) clock.distrust(Trust::absent);
  return true;
}

}  // namespace
}  // namespace probing

void probe_clock(DeviceClock& clock, cl_context context, cl_device_id device) {
  if (clock.probed.exchange(true)) return;
  Driver& driver = *driver_of(context).driver;
  const os::NoCancellation no_cancellation;
  clock.resolution =
      info_of<std::size_t>(cl().clGetDeviceInfo, device, CL_DEVICE_PROFILING_TIMER_RESOLUTION);
  cl_command_queue queue =
      cl().clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, nullptr);
  if (queue == nullptr) return;
  if (cl_mem buffer = cl().clCreateBuffer(context, CL_MEM_READ_WRITE, 64, nullptr, nullptr)) {
    clock.probed = probing::run(clock, driver, queue, buffer);
    cl().clReleaseMemObject(buffer);
  }
  cl().clReleaseCommandQueue(queue);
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
