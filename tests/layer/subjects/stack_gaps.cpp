// For PoCL-Remote, which writes to the frames of calls that have returned.

#include <pthread.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

constexpr std::intptr_t kKiB = 1024;

// How far below the caller the strict driver ran its last slow call.
[[gnu::noinline]] std::intptr_t depth_of(const Rig& rig, const std::function<void()>& call) {
  static const test::StrictLog& log = strict_log(rig);
  call();
  return reinterpret_cast<std::intptr_t>(__builtin_frame_address(0)) - log.frame_of_slow_call();
}

std::intptr_t deepest_of_many_calls(const Rig& rig) {
  std::intptr_t deepest = 0;
  for (int round = 0; round < 20; ++round)
    deepest = std::max(deepest, depth_of(rig, [&] { clReleaseEvent(rig.user_event()); }));
  return deepest;
}

void run_as_fiber(std::span<char> stack, void (*body)()) {
  ucontext_t caller{};
  ucontext_t fiber{};
  getcontext(&fiber);
  fiber.uc_stack = {stack.data(), 0, stack.size()};
  fiber.uc_link = &caller;
  makecontext(&fiber, body, 0);
  swapcontext(&caller, &fiber);
}

void calls_lie_below_changing_gaps(Rig& rig) {
  for (int round = 0; round < 20; ++round) {
    std::array<cl_event, 2> events{};
    const std::intptr_t first = depth_of(rig, [&] { events[0] = rig.user_event(); });
    const std::intptr_t second = depth_of(rig, [&] { events[1] = rig.user_event(); });
    expect(std::abs(second - first) > 8 * kKiB, "a call ran in the frames of the one before it");
    for (cl_event event : events) clReleaseEvent(event);
  }
  cl_command_queue queue = rig.queue();
  const std::map<std::string, std::function<void()>> calls{
      {"a user event", [&] { clReleaseEvent(rig.user_event()); }},
      {"an enqueue", [&] { clEnqueueMarkerWithWaitList(queue, 0, nullptr, nullptr); }},
      {"a context", [&] {
         clReleaseContext(clCreateContext(nullptr, 1, &rig.device, nullptr, nullptr, nullptr));
       }}};
  for (const auto& [name, call] : calls)
    expect(depth_of(rig, call) > 128 * kKiB, "there was no gap above " + name);
  expect(deepest_of_many_calls(rig) < (4096 + 128) * kKiB, "a gap was too large");
}

void gaps_spare_small_stacks(Rig& rig) {
  static const Rig* shared = &rig;
  static std::intptr_t deepest = 0;

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 64 * kKiB);
  pthread_t thread{};
  const auto on_thread = [](void*) -> void* {
    deepest = deepest_of_many_calls(*shared);
    return nullptr;
  };
  expect(pthread_create(&thread, &attributes, on_thread, nullptr) == 0, "no thread");
  pthread_join(thread, nullptr);
  expect(deepest < 4 * kKiB, "there was a gap on a small stack");

  std::vector<char> stack(256 * kKiB);
  run_as_fiber(stack, [] { deepest = deepest_of_many_calls(*shared); });
  expect(deepest < 4 * kKiB, "there was a gap on a stack of unknown size");
}

void gaps_spare_frames_below_a_fiber(Rig& rig) {
  static const Rig* shared = &rig;
  struct {
    std::array<char, 1024 * kKiB> data{};
    std::array<char, 64 * kKiB> stack{};
  } locals;
  run_as_fiber(locals.stack, [] { deepest_of_many_calls(*shared); });
  expect(std::ranges::count(locals.data, 0) == std::ssize(locals.data),
         "a call overwrote the program's data");
}

// The driver's thread frees a buffer with its last command, and calls back from the same frame.
void destructors_lie_below_gaps(Rig& rig) {
  static const pthread_t main_thread = pthread_self();
  static std::atomic<bool> came_from_driver = false;
  static Log destroyed;
  const auto on_destroyed = [](cl_mem, void*) {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    if (pthread_equal(pthread_self(), main_thread) == 0 &&
        std::string_view(name.data()) != "clpulse") {
      pthread_attr_t attributes;
      pthread_getattr_np(pthread_self(), &attributes);
      void* lowest = nullptr;
      std::size_t size = 0;
      pthread_attr_getstack(&attributes, &lowest, &size);
      pthread_attr_destroy(&attributes);
      const char* top = static_cast<char*>(lowest) + size;
      expect(top - static_cast<char*>(__builtin_frame_address(0)) > 128 * kKiB,
             "there was no gap above a destructor callback");
      came_from_driver = true;
    }
    destroyed.add(0);
  };
  cl_command_queue queue = rig.queue();
  std::size_t made = 0;
  eventually(
      [&] {
        cl_mem buffer = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
        ok(clSetMemObjectDestructorCallback(buffer, on_destroyed, nullptr),
           "clSetMemObjectDestructorCallback");
        const Held gate = rig.user_event();
        ok(clEnqueueCopyBuffer(queue, rig.source, buffer, 0, 0, 4, 1, gate.list(), nullptr),
           "clEnqueueCopyBuffer");
        ok(clReleaseMemObject(buffer), "clReleaseMemObject");
        ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
        destroyed.await(++made, "a buffer was not destroyed");
        return came_from_driver.load();
      },
      "no destructor callback came on a thread of the driver's");
}

}  // namespace

Bodies stack_gap_subjects() {
  return {{"calls-lie-below-changing-gaps", calls_lie_below_changing_gaps},
          {"gaps-spare-small-stacks", gaps_spare_small_stacks},
          {"gaps-spare-frames-below-a-fiber", gaps_spare_frames_below_a_fiber},
          {"destructors-lie-below-gaps", destructors_lie_below_gaps}};
}

}  // namespace clpulse::doctor
