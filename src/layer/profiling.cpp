#include "layer/profiling.hpp"

#include <array>
#include <thread>
#include <unordered_map>

#include "common/enqueue_calls.hpp"
#include "layer/placement.hpp"
#include "layer/recent.hpp"
#include "layer/waits.hpp"

namespace clpulse::layer {
namespace {

using namespace std::chrono_literals;
using poller::Evidence;
using poller::Times;

cl_ulong on_device_clock(const Device& device, Instant time) {
  return static_cast<cl_ulong>(time.time_since_epoch().count() + device.clock_offset);
}

bool healthy(const std::optional<Times>& raw) {
  return raw && poller::plausible(*raw) && raw->queued != raw->ended;
}

// The driver stamps "queued" inside the enqueue call, which ties its clock to the host's. A sample
// is too large by however long that took, so a smaller one counts at once, and a larger one slowly.
bool learn_offset(Device& device, const std::optional<Times>& raw,
                  const std::optional<Times>& previous, Instant enqueued) {
  if (!raw || !poller::is_reading(raw->queued) || raw->queued == raw->ended || raw == previous)
    return false;
  const auto sample = static_cast<std::int64_t>(raw->queued) - enqueued.time_since_epoch().count();
  const std::int64_t known = device.clock_offset;
  const bool first = known == 0;
  device.clock_offset = first || sample < known ? sample : known + (sample - known) / 8;
  return true;
}

// The device may be busy with work that waits for this very thread, so the probe cannot block.
bool ends_soon(cl_command_queue queue, cl_event event) {
  driver().clFlush(queue);
  const Instant deadline = poller::steady_now() + 200ms;
  while (poller::status_of(driver(), event) > CL_COMPLETE) {
    if (poller::steady_now() > deadline) return false;
    std::this_thread::sleep_for(20us);
  }
  return driver().clWaitForEvents(1, &event) == CL_SUCCESS;
}

void run_probe(cl_command_queue queue, cl_mem buffer, Device& device) {
  static constexpr std::array<char, 64> kData{};
  std::optional<Times> previous;
  bool any_reading = false;
  bool tied = false;
  for (int round = 0; round < 4 || (round < 16 && !tied); ++round) {
    cl_event write = nullptr;
    const Instant enqueued = poller::steady_now();
    if (driver().clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, kData.size(), kData.data(), 0,
                                      nullptr, &write) != CL_SUCCESS) {
      return;
    }
    const bool ended = ends_soon(queue, write);
    const std::optional<Times> raw = ended ? poller::read_times(driver(), write) : std::nullopt;
    // On some drivers a queue's last release waits, so the engine is left to make it.
    if (!ended) lifecycle().watch({write, poller::Listener::recorder}, {queue, true});
    driver().clReleaseEvent(write);
    if (!ended) {
      device.clock_probed = false;
      return;
    }
    tied = learn_offset(device, raw, previous, enqueued) || tied;
    if (!healthy(raw) || raw == previous) device.clock_suspect = true;
    any_reading = any_reading || (raw && poller::is_reading(raw->ended));
    device.clockless = !any_reading;
    previous = raw;
  }
}

// For a command whose end nobody saw. A marker is placed by the work ahead of it; anything else can
// only be given the moment of the first question.
Times repair_unwatched(const Located& located, const std::optional<Times>& raw) {
  Device& device = located.queue->device;
  const Record* marker = located.record.get();
  const cl_ulong moment =
      on_device_clock(device, marker != nullptr ? marker->enqueued : poller::steady_now());
  Evidence evidence{.enqueued = moment, .is_marker = marker != nullptr && is_marker(marker->type)};
  if (marker != nullptr && marker->work_ahead != nullptr) {
    evidence.previous_ended = times_of(marker->work_ahead).value_or(Times{}).ended;
  }
  const Times times = poller::repair(raw, evidence);
  if (times.source != poller::TimeSource::driver && !evidence.is_marker)
    device.clock_suspect = true;
  return times;
}

// Keeps such a repair, so that the program's four questions get one answer. The device is watched
// from the first on, so these are few.
Times remember_repair(cl_event event, const Times& times) {
  struct Repair {
    std::optional<Ticket> order;  // Tells this event from an earlier one at its address.
    Times times;
  };
  const Repair fresh{RecentCommands::order_of(event), times};
  auto repairs = per_process<Guarded<std::unordered_map<cl_event, Repair>>>().lock();
  if (repairs->size() >= 4096) repairs->clear();
  Repair& repair = repairs->try_emplace(event, fresh).first->second;
  if (fresh.order && repair.order != fresh.order) repair = fresh;
  return repair.times;
}

cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  const cl_int error = driver().clGetEventProfilingInfo(event, name, capacity, value, size);
  if (error != CL_SUCCESS || value == nullptr || capacity < sizeof(cl_ulong)) return error;
  const std::optional<Times> times = times_of(event);
  if (!times) return error;
  const InfoReply reply{capacity, value, size};
  switch (name) {
    case CL_PROFILING_COMMAND_QUEUED:
      return reply.with(times->queued);
    case CL_PROFILING_COMMAND_SUBMIT:
      return reply.with(times->submitted);
    case CL_PROFILING_COMMAND_START:
      return reply.with(times->started);
    case CL_PROFILING_COMMAND_END:
      return reply.with(times->ended);
    case CL_PROFILING_COMMAND_COMPLETE: {
      cl_ulong complete = 0;
      std::memcpy(&complete, value, sizeof complete);
      const bool trusted = times->source == poller::TimeSource::driver;
      return reply.with(trusted ? std::max(complete, times->ended) : times->ended);
    }
    default:
      return error;
  }
}

}  // namespace

void probe_clock(cl_context context, Device& device) {
  if (device.clock_probed.exchange(true)) return;
  if (device.quirks.confined()) {  // All its commands are watched in any case.
    device.clock_suspect = true;
    return;
  }
  cl_command_queue queue =
      driver().clCreateCommandQueue(context, device.handle, CL_QUEUE_PROFILING_ENABLE, nullptr);
  if (queue == nullptr) return;
  cl_mem buffer = driver().clCreateBuffer(context, CL_MEM_READ_WRITE, 64, nullptr, nullptr);
  if (buffer != nullptr) {
    run_probe(queue, buffer, device);
    driver().clReleaseMemObject(buffer);
  }
  driver().clReleaseCommandQueue(queue);
}

std::optional<Times> times_of(cl_event event) {
  const RecordPtr record = Records::find(event);
  if (record == nullptr) {
    const std::optional<Times> raw = poller::read_times(driver(), event);
    if (!raw || healthy(raw)) return raw;
  }
  const Located located = locate(event);
  if (located.queue == nullptr || !located.queue->profiling ||
      poller::status_of(driver(), event) != CL_COMPLETE) {
    return std::nullopt;
  }
  if (record == nullptr) {
    return remember_repair(event, repair_unwatched(located, poller::read_times(driver(), event)));
  }
  if (record->watched) sleep_until_recorded_end(*record);
  if (const std::optional<Times> known = Records().progress(*record).times) return known;
  const Times times = repair_unwatched(located, poller::read_times(driver(), event));
  Records records;
  std::optional<Times>& kept = records.progress(*record).times;
  if (!kept) kept = times;
  return kept;
}

Times times_at_sighting(const Record& record) {
  Queue& queue = *record.queue;
  Device& device = queue.device;
  const std::optional<Times> raw = poller::read_times(driver(), record.event);
  const std::optional<Times> ahead =
      record.work_ahead != nullptr ? poller::read_times(driver(), record.work_ahead) : std::nullopt;
  const poller::Sighting& sighting = poller::this_thread().sighting;

  auto timeline = queue.timeline.lock();
  if (!is_marker(record.type)) learn_offset(device, raw, timeline->raw, record.enqueued);
  if (sighting.at != timeline->batch_seen) {
    timeline->batch_began = std::max(timeline->batch_seen, record.enqueued);
    timeline->batch_seen = sighting.at;
  }
  Evidence evidence{.enqueued = on_device_clock(device, record.enqueued),
                    .seen_ended = on_device_clock(device, sighting.at),
                    .previous_raw = timeline->raw,
                    .is_marker = is_marker(record.type)};
  if (queue.in_order) {
    evidence.not_before = on_device_clock(device, timeline->batch_began);
    evidence.previous_ended = std::max(timeline->ended, ahead.value_or(Times{}).ended);
    evidence.batch_index = sighting.index;
    evidence.batch_size = sighting.together;
  }
  const Times times = poller::repair(raw, evidence);
  if (times.source != poller::TimeSource::driver && !evidence.is_marker)
    device.clock_suspect = true;
  timeline->ended = times.ended;
  timeline->raw = raw;
  return times;
}

void note_last_work(Queue& queue, cl_event event) {
  if (event != nullptr) driver().clRetainEvent(event);
  cl_event previous = std::exchange(queue.links.lock()->last_work, event);
  if (previous != nullptr) driver().clReleaseEvent(previous);
}

cl_event retain_last_work(Queue& queue) {
  // Taken out, so that no other thread can release it before it is retained.
  cl_event event = std::exchange(queue.links.lock()->last_work, nullptr);
  if (event == nullptr) return nullptr;
  driver().clRetainEvent(event);
  auto links = queue.links.lock();
  const bool superseded = links->last_work != nullptr;
  if (!superseded) links->last_work = event;
  links.unlock();
  if (superseded) driver().clReleaseEvent(event);
  return event;
}

void forget_last_work(Queue& queue) { note_last_work(queue, nullptr); }

void hook_profiling(Driver& table) { table.clGetEventProfilingInfo = boundary<get_profiling_info>; }

}  // namespace clpulse::layer
