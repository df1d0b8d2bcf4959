// stress THREADS COMMANDS SEED: each thread makes that many seeded moves on queues that come and
// go. Every callback must come once and in order, and the heap must not grow with the work done.

#include <malloc.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <memory>
#include <random>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

constexpr std::size_t kMostInFlight = 256;

// One queue's callbacks, which are numbered as they are registered.
struct Lane {
  ~Lane() { clReleaseMemObject(memory); }

  cl_command_queue queue = nullptr;
  cl_mem memory = nullptr;
  std::size_t registered = 0;
  std::atomic<std::size_t> delivered = 0;
};

class Worker {
 public:
  Worker(Rig& rig, std::size_t seed) : rig_(rig), random_(seed) {
    for (auto& lane : lanes_) lane = new_lane();
  }

  void run(std::size_t commands) {
    for (std::size_t i = 0; i < commands; ++i) {
      move(lanes_.at(random_() % lanes_.size()));
      if (registered - delivered_ > kMostInFlight) settle(kMostInFlight / 2);
    }
    settle(0);
    for (const auto& lane : lanes_) ok(clFinish(lane->queue), "clFinish");
  }

  void close() {
    for (const auto& lane : lanes_) clReleaseCommandQueue(lane->queue);
  }

  std::atomic<std::size_t> registered = 0;

 private:
  std::shared_ptr<Lane> new_lane() {
    auto lane = std::make_shared<Lane>();
    lane->queue = rig_.new_queue(random_() % 4 == 0 ? CL_QUEUE_PROFILING_ENABLE : 0);
    lane->memory = clCreateBuffer(rig_.context, CL_MEM_READ_WRITE, 64, nullptr, nullptr);
    return lane;
  }

  cl_event copy(const Lane& lane, cl_event after = nullptr) {
    cl_event event = nullptr;
    ok(clEnqueueCopyBuffer(lane.queue, lane.memory, lane.memory, 0, 32, 4, after != nullptr ? 1 : 0,
                           after != nullptr ? &after : nullptr, &event),
       "clEnqueueCopyBuffer");
    return event;
  }

  void watch(const std::shared_ptr<Lane>& lane, cl_event event, bool fails = false,
             std::function<void()> action = {}) {
    ++registered;
    on_complete(event, [this, lane, fails, action = std::move(action),
                        number = lane->registered++](cl_int status) {
      expect(lane->delivered++ == number, "a callback was lost, doubled or out of order");
      expect((status < 0) == fails, "a callback got status " + std::to_string(status));
      if (action) action();
      ++delivered_;
    });
  }

  void move(std::shared_ptr<Lane>& lane) {
    const std::size_t draw = random_() % 1000;
    if (draw < 4) return gated_command();
    if (draw < 8) {
      clReleaseCommandQueue(lane->queue);
      lane = new_lane();
    }
    cl_uint word = 0;
    if (draw < 16) {
      ok(clEnqueueReadBuffer(lane->queue, lane->memory, CL_TRUE, 0, 4, &word, 0, nullptr, nullptr),
         "clEnqueueReadBuffer");
    } else if (draw < 24) {
      watch(lane, Held(rig_.marker(lane->queue)));
    } else if (draw < 32) {
      const Held other = copy(*lanes_[0]);
      watch(lane, Held(copy(*lane, other)));
    } else if (draw < 36) {
      watch(lane, Held(copy(*lane)), false,
            [] { std::this_thread::sleep_for(std::chrono::microseconds(500)); });
    } else if (draw < 44) {
      clRetainCommandQueue(lane->queue);
      watch(lane, Held(copy(*lane)), false, [this, own = lane] {
        ok(clWaitForEvents(1, Held(copy(*own)).list()), "clWaitForEvents");
        clReleaseCommandQueue(own->queue);
      });
    } else if (draw < 60) {
      ok(clEnqueueCopyBuffer(lane->queue, lane->memory, lane->memory, 0, 32, 4, 0, nullptr,
                             nullptr),
         "clEnqueueCopyBuffer");
    } else {
      const Held event = copy(*lane);
      watch(lane, event);
      if (draw < 68)
        ok(draw % 2 == 0 ? clFinish(lane->queue) : clWaitForEvents(1, event.list()), "a wait");
      if (draw < 68)
        expect(lane->delivered == lane->registered, "a wait returned before a callback");
    }
  }

  // On a new queue: POCL 3.1 races with itself if a command fails as the one ahead of it ends.
  void gated_command() {
    const auto lane = new_lane();
    const bool fails = random_() % 2 == 0;
    const Held gate = rig_.user_event();
    watch(lane, Held(copy(*lane, gate)), fails);
    ok(clSetUserEventStatus(gate, fails ? -1 : CL_COMPLETE), "clSetUserEventStatus");
    if (random_() % 2 == 0) {
      cl_event late = nullptr;
      const cl_int error = clEnqueueCopyBuffer(lane->queue, lane->memory, lane->memory, 0, 32, 4, 1,
                                               gate.list(), &late);
      // Beignet refuses a failed wait list at once.
      if (!fails || error != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
        ok(error, "clEnqueueCopyBuffer");
        watch(lane, Held(late), fails);
      }
    }
    clReleaseCommandQueue(lane->queue);
  }

  void settle(std::size_t most_left) {
    eventually([&] { return registered - delivered_ <= most_left; }, "a callback was lost");
  }

  Rig& rig_;
  std::minstd_rand random_;
  std::array<std::shared_ptr<Lane>, 3> lanes_;
  std::atomic<std::size_t> delivered_ = 0;
};

void stress(Rig& rig) {
  std::vector<std::unique_ptr<Worker>> workers;
  while (workers.size() < numbers.at(0))
    workers.push_back(std::make_unique<Worker>(rig, numbers.at(2) * 1000 + workers.size() + 1));
  const auto run_all = [&](std::size_t commands) {
    std::vector<std::jthread> threads;
    threads.reserve(workers.size());
    for (const auto& worker : workers) threads.emplace_back([&] { worker->run(commands); });
    threads.clear();
    return static_cast<long>(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  const std::size_t tenth = numbers.at(1) / 10;
  const long early = run_all(tenth);
  const long growth = run_all(numbers.at(1) - tenth) - early;
  std::size_t callbacks = 0;
  for (const auto& worker : workers) {
    callbacks += worker->registered;
    worker->close();
  }
  std::printf("%zu callbacks; the heap grew by %ld bytes after the first tenth\n", callbacks,
              growth);
  expect(growth < 1 << 20, "memory is not flat");
}

}  // namespace

Bodies stress_subjects() { return {{"stress", stress}}; }

}  // namespace clpulse::doctor
