#pragma once

#include <unistd.h>

#include <CL/opencl.hpp>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <semaphore>
#include <string>
#include <thread>
#include <utility>

#include "clpulse/clpulse.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

namespace clpulse::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// For what must happen. Only a failing test waits this long.
inline constexpr auto kPatience = 30s;
/// For what must not happen.
inline constexpr auto kMoment = 5ms;

inline double milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

template <typename Condition>
bool eventually(Condition condition) {
  const auto deadline = Clock::now() + kPatience;
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(200us);
  }
  return true;
}

/// The mode of `clpulse simulate` that ctest has put under this run, or nothing.
inline std::string simulated() {
  const char* mode = std::getenv("CLPULSE_TEST_SIMULATED");
  return mode != nullptr ? mode : "";
}

/// Work that uses no core, as on a GPU, if the driver allows. It lasts a given time, or until it is
/// let go.
class Work {
 public:
  static constexpr Clock::duration kUntilLetGo = 2 * kPatience;

  explicit Work(const Queue& queue, Clock::duration length = kUntilLetGo)
      : state_(std::make_shared<State>()) {
    state_->length = length;
    simulated() == "beignet" ? launch_kernel(queue) : launch_native_kernel(queue);
  }
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work() { let_go(); }

  void let_go() const { state_->let_go = true; }
  const cl::Event& event() const { return event_; }
  bool has_begun() const { return state_->began.load() != Clock::time_point{}; }
  bool has_ended() const { return state_->ended.load() != Clock::time_point{}; }
  /// By the work's own reading of the clock.
  double length_ms() const { return milliseconds(state_->ended.load() - state_->began.load()); }

 private:
  struct State {
    Clock::duration length;
    std::shared_ptr<State> self;
    std::atomic<bool> let_go;
    std::atomic<Clock::time_point> began;
    std::atomic<Clock::time_point> ended;

    void run() {
      began = Clock::now();
      while (!let_go && Clock::now() - began.load() < length) std::this_thread::sleep_for(200us);
      ended = Clock::now();
    }
  };

  void launch_native_kernel(const Queue& queue) {
    state_->self = state_;
    State* argument = state_.get();
    const auto body = [](void* data) {
      State* raw = *static_cast<State**>(data);
      std::ignore = raw->let_go.load();  // Shows the sanitizer an order that the driver hides.
      std::exchange(raw->self, nullptr)->run();
    };
    state_->let_go = false;
    REQUIRE(clEnqueueNativeKernel(queue.get(), body, &argument, sizeof argument, 0, nullptr,
                                  nullptr, 0, nullptr, &event_()) == CL_SUCCESS);
  }

  // Beignet runs a native kernel inside its enqueue. This kernel spins for as long as a thread of
  // the test's works, and relies on POCL using the host's memory in place.
  void launch_kernel(const Queue& queue) {
    struct alignas(128) Flags {
      std::atomic<int> begun;
      std::atomic<int> may_end;
    };
    static std::array<Flags, 1024> all_flags;  // A kernel outlives its Work.
    static std::atomic<std::size_t> used = 0;
    Flags& flags = all_flags.at(used++);
    const cl::Context context(queue.context(), true);
    if (program_() == nullptr || program_.getInfo<CL_PROGRAM_CONTEXT>()() != context()) {
      program_ = cl::Program(
          context, "kernel void hold(global volatile int* f) { f[0] = 1; while (f[1] == 0); }");
      program_.build("");
    }
    const cl::Buffer memory(context, CL_MEM_USE_HOST_PTR, sizeof flags, &flags);
    cl::Kernel kernel(program_, "hold");
    kernel.setArg(0, memory);
    cl::CommandQueue(queue.get(), true).enqueueNDRangeKernel(kernel, {}, 1, 1, nullptr, &event_);
    std::thread([state = state_, &flags] {
      if (eventually([&] { return flags.begun != 0; })) state->run();
      flags.may_end = 1;
    }).detach();
  }

  static inline cl::Program& program_ = *new cl::Program;  // The driver is gone before statics are.
  std::shared_ptr<State> state_;
  cl::Event event_;
};

/// A new queue on the default device, which is idle again at the end of the test.
struct OnQueue {
  Queue queue;
  cl::Context context{queue.context(), true};
  cl::CommandQueue plain = queue;

  OnQueue() = default;
  OnQueue(const OnQueue&) = delete;
  OnQueue& operator=(const OnQueue&) = delete;
  ~OnQueue() { clFinish(queue.get()); }

  cl::Event marker_behind(const cl::Event& event) const {
    const std::vector<cl::Event> list{event};
    cl::Event marker;
    plain.enqueueMarkerWithWaitList(&list, &marker);
    return marker;
  }
};

/// The exception of type E that `action` throws. The test fails if it throws none.
template <typename E, typename Action>
E thrown_by(Action action) {
  try {
    action();
  } catch (const E& error) {
    return error;
  }
  throw std::logic_error("the expected exception was not thrown");
}

/// What `action` and other threads write to standard error meanwhile.
template <typename Action>
std::string standard_error_of(Action action) {
  const ScratchFolder folder;
  {
    const auto restore = [](const int* saved) {
      dup2(*saved, STDERR_FILENO);
      close(*saved);
    };
    const int saved = dup(STDERR_FILENO);
    const std::unique_ptr<const int, decltype(restore)> restorer(&saved, restore);
    std::FILE* file = std::fopen((folder / "err").c_str(), "w");
    REQUIRE(file != nullptr);
    dup2(fileno(file), STDERR_FILENO);
    std::fclose(file);
    action();
  }
  return read_file(folder / "err");
}

}  // namespace clpulse::test
