// Promise 9.

#include <deque>
#include <thread>

#include "doctor/scenarios.hpp"

namespace clpulse::doctor {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

cl_ulong duration_of(cl_event event) {
  const cl_ulong started = time_of(event, CL_PROFILING_COMMAND_START);
  const cl_ulong ended = time_of(event, CL_PROFILING_COMMAND_END);
  expect(started <= ended, "a command ended before it started");
  return ended - started;
}

void timestamps(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  std::deque<Held> events;
  for (int round = 0; round < 8; ++round) {
    events.emplace_back(round % 4 == 0 ? rig.slow(queue) : rig.tiny(queue));
    events.emplace_back(rig.marker(queue));
  }
  ok(clFinish(queue), "clFinish");
  for (std::size_t i = 0; i < events.size(); ++i) {
    const std::string whose = i % 2 == 0 ? "a copy's" : "a marker's";
    cl_ulong previous = 1;
    for (const cl_profiling_info which : {CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT,
                                          CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END}) {
      const cl_ulong time = time_of(events[i], which);
      expect(time >= previous,
             whose + (time == 0 ? " timestamp is zero" : " timestamps are out of order"));
      expect(time == time_of(events[i], which), whose + " timestamp changed");
      previous = time;
    }
    expect(i % 2 == 0 || previous >= time_of(events[i - 1], CL_PROFILING_COMMAND_END),
           "a marker ended before the command ahead of it");
  }
}

// Unequal commands with no waits between them. A driver that completes them as one batch must not
// have all the time charged to the first. Where the host's clock stands in, a busy machine can
// spoil a round, so the claim is that some round is right.
void durations(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  const auto deadline = std::chrono::steady_clock::now() + patience / 2;
  while (true) {
    const auto began = std::chrono::steady_clock::now();
    const Held before = rig.tiny(queue);
    const Held long_one = rig.slow(queue);
    const Held after = rig.tiny(queue);
    ok(clFinish(queue), "clFinish");
    const cl_ulong length = duration_of(long_one);
    const auto now = std::chrono::steady_clock::now();
    const auto wall = static_cast<cl_ulong>(std::chrono::nanoseconds(now - began).count());
    if (length > 2 * duration_of(before) && length > 2 * duration_of(after) &&
        length > wall / 100 && length <= wall)
      return;
    expect(now < deadline, "a large copy took " + std::to_string(length) + " ns, and a tiny one " +
                               std::to_string(duration_of(before)));
  }
}

// Whether a length on the device's clock can be one that the host saw between these bounds.
bool fits(cl_ulong from, cl_ulong to, Clock::duration least, Clock::duration most) {
  const std::chrono::nanoseconds length(static_cast<std::int64_t>(to - from));
  return length >= least - least / 10 - 1ms && length <= most + most / 10 + 1ms;
}

// Runs the commands some time apart, and holds the distances between their ends to the host's.
void expect_one_clock(cl_command_queue queue,
                      const std::vector<std::function<cl_event()>>& commands,
                      const std::string& otherwise) {
  struct Reading {
    Clock::time_point before;
    cl_ulong ended = 0;
    Clock::time_point after;
  };
  std::vector<Reading> readings;
  for (const auto& enqueue : commands) {
    if (!readings.empty()) std::this_thread::sleep_for(20ms);
    const auto before = Clock::now();
    const Held event = enqueue();
    ok(clFinish(queue), "clFinish");
    ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
    const Reading last{before, time_of(event, CL_PROFILING_COMMAND_END), Clock::now()};
    for (const Reading& first : readings) {
      expect(fits(first.ended, last.ended, last.before - first.after, last.after - first.before),
             otherwise + ": " + std::to_string((last.before - first.before) / 1ms) +
                 " ms read as " +
                 std::to_string(static_cast<std::int64_t>(last.ended - first.ended)) + " ns");
    }
    readings.push_back(last);
  }
}

cl_event write_word(const Rig& rig, cl_command_queue queue) {
  static constexpr cl_uint kWord = 0;
  cl_event event = nullptr;
  ok(clEnqueueWriteBuffer(queue, rig.target, CL_FALSE, 0, sizeof kWord, &kWord, 0, nullptr, &event),
     "clEnqueueWriteBuffer");
  return event;
}

void time_unit(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  const auto copy = [&] { return rig.tiny(queue); };
  expect_one_clock(queue, {copy, copy}, "the clock runs at another rate");
}

void marker_clock(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  const auto marker = [&] { return rig.marker(queue); };
  expect_one_clock(queue,
                   {[&] { return write_word(rig, queue); }, marker, marker,
                    [&] { return rig.tiny(queue); }, marker},
                   "the commands do not share the host's time");
}

void no_overlap(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  std::deque<Held> events;
  while (events.size() < 4) events.emplace_back(rig.slow(queue));
  ok(clFinish(queue), "clFinish");
  cl_ulong previous_ended = 0;
  for (const Held& event : events) {
    ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
    expect(time_of(event, CL_PROFILING_COMMAND_START) >= previous_ended,
           "a command started before the one ahead of it had ended");
    previous_ended = time_of(event, CL_PROFILING_COMMAND_END);
  }
}

void stamped_in_time(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  const bool can_migrate = text_of(clGetDeviceInfo, rig.device, CL_DEVICE_VERSION) >= "OpenCL 1.2";
  const auto began = Clock::now();
  std::deque<Held> events;
  events.emplace_back(write_word(rig, queue));
  cl_event migration = nullptr;
  if (can_migrate &&
      clEnqueueMigrateMemObjects(queue, 1, &rig.source, 0, 0, nullptr, &migration) == CL_SUCCESS &&
      migration != nullptr) {
    events.emplace_back(migration);
  }
  ok(clFinish(queue), "clFinish");
  const auto most = Clock::now() - began;
  std::this_thread::sleep_for(30ms + most);
  for (const Held& event : events) {
    ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
    const cl_ulong queued = time_of(event, CL_PROFILING_COMMAND_QUEUED);
    expect(fits(queued, time_of(event, CL_PROFILING_COMMAND_END), 0ms, most),
           "a command's end was stamped after clFinish had returned");
  }
}

void times_after_finish(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  const Held event = rig.tiny(queue);
  ok(clFinish(queue), "clFinish");
  time_of(event, CL_PROFILING_COMMAND_END);
}

}  // namespace

Bodies timestamp_scenarios() {
  return {{"timestamps", timestamps},
          {"durations", durations},
          {"time-unit", time_unit},
          {"marker-clock", marker_clock},
          {"no-overlap", no_overlap},
          {"stamped-in-time", stamped_in_time},
          {"times-after-finish", times_after_finish}};
}

}  // namespace clpulse::doctor
