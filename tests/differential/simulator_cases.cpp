// Short programs whose results a simulated driver must not change: simulator_cases CASE...

#include <chrono>
#include <map>
#include <thread>
#include <vector>

#include "common/info.hpp"
#include "differential/array.hpp"
#include "differential/failure.hpp"

namespace clpulse::differential {
namespace {

using namespace std::chrono_literals;

// One queue, one array and one user event.
struct Scene {
  Scene(const Device& device, const QueueKind& kind)
      : queue(device.create_queue(kind)),
        array(device, Storage::buffer),
        user_event(create("clCreateUserEvent", clCreateUserEvent, device.context)) {
    check(array.write({queue, CL_TRUE}, words_from(1)), "a write");
  }

  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;

  ~Scene() {
    check(clFinish(queue), "clFinish");
    for (cl_event event : events) check(clReleaseEvent(event), "clReleaseEvent");
    check(clReleaseEvent(user_event), "clReleaseEvent");
    check(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
  }

  cl_event* new_event() { return &events.emplace_back(); }

  cl_event mix(cl_uint value, const std::vector<cl_event>& waits = {}) {
    check(array.mix({queue, CL_FALSE, static_cast<cl_uint>(waits.size()),
                     waits.empty() ? nullptr : waits.data(), new_event()},
                    value),
          "a kernel");
    return events.back();
  }

  void expect_pending(const char* why) const {
    std::this_thread::sleep_for(30ms);
    if (info_of<cl_int>(clGetEventInfo, events.back(), CL_EVENT_COMMAND_EXECUTION_STATUS) <=
        CL_COMPLETE)
      fail(std::string("it ended ") + why);
  }

  void expect_held_by_user_event() {
    check(clFlush(queue), "clFlush");
    expect_pending("before the user event was set");
    check(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
    check(clWaitForEvents(1, &events.back()), "clWaitForEvents");
  }

  void expect_data(const Words& expected) const {
    Words words{};
    check(array.read({queue, CL_TRUE}, words), "a read");
    if (words != expected) fail("the kernels ran in the wrong order");
  }

  cl_command_queue queue;
  Array array;
  cl_event user_event;
  std::vector<cl_event> events;
};

// Each leaves the event that shows its end as the newest.
using Synchronize = void (*)(Scene&);
const std::map<std::string, Synchronize> kMarkers{
    {"clEnqueueMarkerWithWaitList",
     [](Scene& s) {
       check(clEnqueueMarkerWithWaitList(s.queue, 0, nullptr, s.new_event()), "a marker");
     }},
    {"clEnqueueMarker",
     [](Scene& s) { check(clEnqueueMarker(s.queue, s.new_event()), "a marker"); }},
    {"clEnqueueBarrierWithWaitList",
     [](Scene& s) {
       check(clEnqueueBarrierWithWaitList(s.queue, 0, nullptr, s.new_event()), "a barrier");
     }},
    {"clEnqueueBarrier", [](Scene& s) {
       check(clEnqueueBarrier(s.queue), "a barrier");
       s.mix(3);
     }}};

void markers_wait_for_earlier_commands(const Device& device, const QueueKind& kind) {
  for (const auto& [name, synchronize] : kMarkers) {
    std::fprintf(stderr, "  %s\n", name.c_str());
    Scene scene(device, kind);
    scene.mix(2, {scene.user_event});
    // In a batch of its own, the marker is held by nothing that a simulator adds to the kernel.
    check(clFlush(scene.queue), "clFlush");
    synchronize(scene);
    scene.expect_held_by_user_event();
  }
}

void barrier_holds_later_commands(const Device& device, const QueueKind& kind) {
  Scene scene(device, kind);
  check(clEnqueueBarrierWithWaitList(scene.queue, 1, &scene.user_event, scene.new_event()),
        "a barrier");
  scene.mix(3, {scene.mix(2)});
  scene.expect_held_by_user_event();
  scene.expect_data(mixed(mixed(words_from(1), 2), 3));
}

void markers_need_a_flush(const Device& device, const QueueKind& kind) {
  for (const auto& [name, synchronize] : kMarkers) {
    std::fprintf(stderr, "  %s\n", name.c_str());
    Scene scene(device, kind);
    synchronize(scene);
    scene.expect_pending("before a flush");
  }
}

// Another thread's command, which nothing flushes, must not keep a wait from returning.
void waits_ignore_later_commands(const Device& device, const QueueKind& kind) {
  for (const bool by_read : {false, true}) {
    Scene scene(device, kind);
    cl_event first = scene.mix(2, {scene.user_event});
    std::thread other([&] {
      std::this_thread::sleep_for(30ms);
      check(clEnqueueMarkerWithWaitList(scene.queue, 0, nullptr, nullptr), "a marker");
      check(clSetUserEventStatus(scene.user_event, CL_COMPLETE), "clSetUserEventStatus");
    });
    Words words{};
    check(by_read ? scene.array.read({scene.queue, CL_TRUE, 1, &first}, words)
                  : clFinish(scene.queue),
          "the wait");
    other.join();
  }
}

// On `stuck` beneath `beignet`, the kernel runs for ever, so an enqueue that waited would hang.
void deferred_enqueue_returns(const Device& device, const QueueKind& kind) {
  Scene scene(device, kind);
  scene.mix(3, {scene.mix(2), scene.user_event});
  scene.expect_pending("before the user event was set");
  _exit(0);
}

// The same. A blocking transfer does not wait for kernels on other buffers, so a correct program
// relies on the GPU to keep a later command of another queue behind them.
void gpu_keeps_order_across_queues(const Device& device, const QueueKind& kind) {
  Scene scene(device, kind);
  scene.mix(2);
  const Array target(device, Storage::buffer);
  check(target.copy_from({device.create_queue(kind), CL_FALSE, 0, nullptr, scene.new_event()},
                         scene.array),
        "a copy");
  scene.expect_pending("while a kernel on its buffer was running");
  _exit(0);
}

// The queue can never be finished, so this too ends the process.
void markers_wait_for_a_stuck_kernel(const Device& device, const QueueKind& kind) {
  Scene scene(device, kind);
  scene.mix(2);
  for (const auto& [name, synchronize] : kMarkers) {
    synchronize(scene);
    check(clFlush(scene.queue), "clFlush");
    scene.expect_pending("while the kernel ahead of it was running");
  }
  _exit(0);
}

}  // namespace
}  // namespace clpulse::differential

int main(int argc, char** argv) {
  using namespace clpulse::differential;
  const std::map<std::string, void (*)(const Device&, const QueueKind&)> cases{
      {"markers-wait", markers_wait_for_earlier_commands},
      {"barrier-holds", barrier_holds_later_commands},
      {"markers-need-flush", markers_need_a_flush},
      {"later-commands", waits_ignore_later_commands},
      {"deferred-returns", deferred_enqueue_returns},
      {"gpu-order", gpu_keeps_order_across_queues},
      {"stuck-kernel", markers_wait_for_a_stuck_kernel}};
  if (argc < 2) fail("usage: simulator_cases CASE...");
  alarm(60);
  const Device device;
  for (int i = 1; i < argc; ++i) {
    const auto found = cases.find(argv[i]);
    if (found == cases.end()) fail(std::string("there is no case named ") + argv[i]);
    for (const bool out_of_order : {true, false}) {
      if (out_of_order && !device.offered.contains(Feature::out_of_order)) continue;
      std::fprintf(stderr, "%s, %s\n", argv[i], out_of_order ? "out of order" : "in order");
      found->second(device, {.out_of_order = out_of_order});
    }
  }
}
