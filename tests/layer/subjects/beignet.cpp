// Programs that walk through Beignet's table, and into each of its hazards.

#include <atomic>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

void let_end(cl_event event) { ok(driver_of(event).clWaitForEvents(1, &event), "the real wait"); }

void what_advances(Rig& rig) {
  cl_device_id gpu = nullptr;
  ok(clGetDeviceIDs(info_of<cl_platform_id>(clGetDeviceInfo, rig.device, CL_DEVICE_PLATFORM),
                    CL_DEVICE_TYPE_GPU, 1, &gpu, nullptr),
     "clGetDeviceIDs");
  expect(info_of<cl_device_type>(clGetDeviceInfo, gpu, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU,
         "it is no GPU");
  cl_uint word = 0;
  using Call = std::function<void(cl_command_queue, cl_event)>;
  const auto elsewhere = [](const Call& call) -> Call {
    return
        [call](cl_command_queue queue, cl_event event) { std::thread(call, queue, event).join(); };
  };
  const Call query = [](auto, cl_event event) { status_of(event); };
  const Call finish = [](cl_command_queue queue, auto) { clFinish(queue); };
  const Call marker = [&](cl_command_queue queue, auto) { clReleaseEvent(rig.marker(queue)); };
  const Call copy = [&](cl_command_queue queue, auto) { clReleaseEvent(rig.tiny(queue)); };
  const std::vector<std::tuple<std::string, bool, Call>> table{
      {"a status query", true, query},
      {"another thread's query", true, elsewhere(query)},
      {"a profiling query", true,
       [](auto, cl_event event) { time_of(event, CL_PROFILING_COMMAND_END); }},
      {"a wait", true, [](auto, cl_event event) { clWaitForEvents(1, &event); }},
      {"a wait list", true,
       [&](auto, cl_event event) { clReleaseEvent(rig.tiny(rig.queue(), {event})); }},
      {"a release", true,
       [](auto, cl_event event) {
         clRetainEvent(event);
         clReleaseEvent(event);
       }},
      {"a finish", true, finish},
      {"another thread's finish", false, elsewhere(finish)},
      {"a marker", true, marker},
      {"another thread's marker", false, elsewhere(marker)},
      {"a copy", true, copy},
      {"another thread's copy", false, elsewhere(copy)},
      {"a flush", false, [](cl_command_queue queue, auto) { clFlush(queue); }},
      {"a blocking read", false, [&](cl_command_queue queue, auto) {
         clEnqueueReadBuffer(queue, rig.target, CL_TRUE, 0, 4, &word, 0, nullptr, nullptr);
       }}};
  for (const auto& [name, advances, call] : table) {
    cl_command_queue queue = rig.new_queue(CL_QUEUE_PROFILING_ENABLE);
    Log log;
    const Held event = rig.tiny(queue);
    let_end(event);
    on(event, CL_RUNNING, log.status());
    call(queue, event);
    expect(log.values() == (advances ? std::vector{CL_COMPLETE} : std::vector<int>{}),
           name + (advances ? " did not advance the event" : " advanced the event"));
    clReleaseCommandQueue(queue);
  }
}

void overtaking(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const Held gate = rig.user_event();
  const Held gated = rig.tiny(queue, {gate});
  on_complete(gated, log.noting(2));
  const Held later = rig.slow(queue);
  on_complete(later, log.noting(1));
  ok(clWaitForEvents(1, later.list()), "clWaitForEvents");
  log.await(1, "the overtaking command's callback never fired");
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  expect(log.values() == std::vector{1, 2}, "the turns were " + text(log.values()));
}

// A plain poller, even one that never overlaps the program's calls.
void foreign_completion(Rig& rig) {
  cl_command_queue queue = rig.queue();
  cl_event event = rig.tiny(queue);
  std::thread([event] {
    while (status_of(event) > CL_COMPLETE) std::this_thread::yield();
    clReleaseEvent(event);
  }).join();
  ok(clFinish(queue), "clFinish");
}

// It keeps every event, so that no list is left pointing at one that was freed.
void overlapping_calls(Rig& rig) {
  for (std::size_t round = 0; round < numbers.at(0); ++round) {
    cl_command_queue queue = rig.new_queue();
    const Held event = rig.slow(queue);
    std::thread poller([&] {
      while (status_of(event) > CL_COMPLETE) continue;
    });
    ok(clFinish(queue), "clFinish");
    poller.join();
    clReleaseCommandQueue(queue);
  }
}

void two_user_events(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const Held first = rig.user_event();
  const Held second = rig.user_event();
  const Held both = rig.tiny(queue, {first, second});
  const Held marker = rig.marker(queue);
  ok(clSetUserEventStatus(second, CL_COMPLETE), "clSetUserEventStatus");
  expect(status_of(both) > CL_COMPLETE && status_of(marker) > CL_COMPLETE, "it ran too soon");
  ok(clSetUserEventStatus(first, CL_COMPLETE), "clSetUserEventStatus");
  ok(clWaitForEvents(1, marker.list()), "clWaitForEvents");
  expect(status_of(both) == CL_COMPLETE, "the marker ended before the command ahead of it");
}

void event_after_queue(Rig& rig) {
  cl_command_queue queue = rig.new_queue(CL_QUEUE_PROFILING_ENABLE);
  const Held event = rig.tiny(queue);
  ok(clFinish(queue), "clFinish");
  clReleaseCommandQueue(queue);
  time_of(event, CL_PROFILING_COMMAND_END);
}

void gated_event_released(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const Held gate = rig.user_event();
  clReleaseEvent(rig.tiny(queue, {gate}));
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
}

// A blocking call that waits for another thread must not keep that thread out of the driver.
void gate_opened_elsewhere(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const Held gate = rig.user_event();
  std::thread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  });
  cl_uint word = 0;
  ok(clEnqueueReadBuffer(queue, rig.source, CL_TRUE, 0, sizeof word, &word, 1, gate.list(),
                         nullptr),
     "clEnqueueReadBuffer");
  expect(word == 1, "the read gave other data");
  opener.join();
}

}  // namespace

Bodies beignet_subjects() {
  return {{"what-advances", what_advances},
          {"overtaking", overtaking},
          {"foreign-completion", foreign_completion},
          {"overlapping-calls", overlapping_calls},
          {"two-user-events", two_user_events},
          {"event-after-queue", event_after_queue},
          {"gated-event-released", gated_event_released},
          {"gate-opened-elsewhere", gate_opened_elsewhere}};
}

}  // namespace clpulse::doctor
