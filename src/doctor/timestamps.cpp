// Promise 9.

#include <deque>

#include "doctor/scenarios.hpp"

namespace clpulse::doctor {
namespace {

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

}  // namespace

Bodies timestamp_scenarios() { return {{"timestamps", timestamps}, {"durations", durations}}; }

}  // namespace clpulse::doctor
