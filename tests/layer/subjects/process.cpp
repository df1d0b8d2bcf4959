// How the layer behaves as a guest in a process.

#include <pthread.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <stdexcept>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

using namespace std::chrono_literals;

void round_trip(Rig& rig, cl_command_queue queue) {
  Log log;
  on_complete(Held(rig.tiny(queue)), log.status());
  log.await(1, "the callback never fired");
}

void threads_on_demand(Rig& rig) {
  for (cl_command_queue queue : {rig.queue(), rig.queue(CL_QUEUE_PROFILING_ENABLE)}) {
    const Held event = rig.tiny(queue);
    ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
    ok(clFinish(queue), "clFinish");
  }
  expect(threads_named("clpulse").empty(), "a thread started before it was needed");

  round_trip(rig, rig.queue());
  eventually([] { return threads_named("clpulse").empty(); },
             "a thread stayed with nothing pending");
}

void throwing_callback(Rig& rig) {
  std::set_terminate([] {
    std::fputs("the program's terminate handler\n", stderr);
    std::abort();
  });
  on_complete(Held(rig.tiny(rig.queue())),
              [](cl_int) { throw std::runtime_error("out of cheese"); });
  Log().await(1, "the exception was swallowed");
}

void callback_ends_its_thread(Rig& rig) {
  cl_command_queue queue = rig.queue();
  for (int round = 0; round < 3; ++round) {
    ok(clSetEventCallback(
           Held(rig.tiny(queue)), CL_COMPLETE,
           [](cl_event, cl_int, void*) { pthread_exit(nullptr); }, nullptr),
       "clSetEventCallback");
    round_trip(rig, queue);
  }
}

void waits_at_exit_for_callback(Rig& rig) {
  static Log& log = *new Log;
  static cl_event gate = rig.user_event();
  // It runs after the engine has stopped, and goes to the driver alone, as a running command would.
  std::atexit([] {
    driver_of(gate).clSetUserEventStatus(gate, CL_COMPLETE);
    log.await(1, "a pending callback was dropped at exit");
  });
  on_complete(rig.tiny(rig.queue(), {gate}), log.status());
  std::exit(0);
}

// The same with many, which end as the engine stops, and with no call that would ask about them.
void counts_callbacks_at_exit(Rig& rig) {
  static Log& log = *new Log;
  static std::size_t count = numbers.at(0);
  std::atexit([] { log.await(count, "a callback was lost at exit"); });
  cl_command_queue queue = rig.queue();
  round_trip(rig, queue);
  on_complete(Held(rig.slow(queue)), log.status());
  for (std::size_t i = 1; i < count; ++i) on_complete(Held(rig.tiny(queue)), log.status());
  ok(clFlush(queue), "clFlush");
  std::exit(0);
}

// Prints what a child process would be given.
// The exit handler waits, with no OpenCL call, for a callback that is pending when exit begins.
void exits_from_a_callback(Rig& rig) {
  static Log exiting;
  static Log log;
  std::atexit([] {
    exiting.add(0);
    log.await(11, "the callback never fired");
  });
  cl_command_queue queue = rig.queue();
  const auto run = [&](void (*work)(void*)) {
    cl_event event = nullptr;
    ok(clEnqueueNativeKernel(queue, work, nullptr, 0, 0, nullptr, nullptr, 0, nullptr, &event),
       "clEnqueueNativeKernel");
    on_complete(Held(event), log.status());
  };
  // These show the engine that the driver calls back only when asked.
  for (std::size_t count = 1; count <= 10; ++count) {
    run([](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
    log.await(count, "a callback never fired");
  }
  run([](void*) { exiting.await(1, "exit never began"); });
  const Held gate = rig.user_event();
  on_complete(gate, [](cl_int) { std::exit(0); });
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  Log().await(1, "exit never ended");
}

void child_environment(Rig& /*rig*/) { std::puts(std::getenv("OPENCL_LAYERS")); }

void timestamps_unchanged(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  std::deque<Held> events;
  for (int round = 0; round < 50; ++round) {
    events.emplace_back(rig.launch(queue));
    events.emplace_back(rig.marker(queue));
    events.emplace_back(rig.tiny(queue));
  }
  ok(clFinish(queue), "clFinish");
  for (cl_event event : events) {
    for (cl_profiling_info which = CL_PROFILING_COMMAND_QUEUED;
         which <= CL_PROFILING_COMMAND_COMPLETE; ++which) {
      expect(time_of(event, which) ==
                 info_of<cl_ulong>(driver_of(event).clGetEventProfilingInfo, event, which),
             "a timestamp was changed");
    }
  }
}

// The layer holds references while work is pending. None may be left when it is not.
void everything_is_released(Rig& rig) {
  Log destroyed;
  {
    Rig other(rig.device);
    ok(clSetContextDestructorCallback(
           other.context, [](cl_context, void* log) { static_cast<Log*>(log)->add(0); },
           &destroyed),
       "clSetContextDestructorCallback");
    cl_command_queue queue = other.queue(CL_QUEUE_PROFILING_ENABLE);
    Log log;
    for (const cl_int outcome : {-1, CL_COMPLETE}) {
      const Held gate = other.user_event();
      clReleaseEvent(other.tiny(queue, {gate}));
      on_complete(Held(other.marker(queue)), log.status());
      ok(clSetUserEventStatus(gate, outcome), "clSetUserEventStatus");
    }
    log.await(2, "a callback never fired");
    clReleaseEvent(other.slow(queue));
  }
  destroyed.await(1, "the context was never destroyed");
}

void left_to_driver(Rig& rig) {
  cl_command_queue queue = rig.queue();
  round_trip(rig, queue);
  const Held gate = rig.user_event();
  Log log;
  on_complete(gate, log.status());
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  expect(log.values().size() == 1, "the callback did not run inside clSetUserEventStatus");
}

// More callbacks block than there may be threads. Tracking goes on, and all run in the end.
void many_blocked_callbacks(Rig& rig) {
  constexpr std::size_t kLimit = 256;
  Log entered;
  Log permission;
  Log returned;
  for (std::size_t i = 0; i < kLimit + 20; ++i) {
    const Held gate = rig.user_event();
    on_complete(gate, [&](cl_int) {
      entered.add(0);
      permission.await(1, "no permission came");
      returned.add(0);
    });
    ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  }
  entered.await(kLimit, "blocked callbacks held back others");
  cl_command_queue queue = rig.queue();
  clReleaseEvent(rig.slow(queue));
  ok(clFinish(queue), "clFinish");
  expect(entered.values().size() == kLimit && threads_named("clpulse").size() == kLimit + 1,
         "the threads passed their limit");
  permission.add(0);
  returned.await(kLimit + 20, "a callback was lost");
  eventually([] { return threads_named("clpulse").empty(); }, "a thread stayed");
}

class AddressSpaceLimit {
 public:
  explicit AddressSpaceLimit(rlim_t spare_bytes) {
    getrlimit(RLIMIT_AS, &previous_);
    const rlimit tight{
        static_cast<rlim_t>(status_field("/proc/self", "VmSize")) * 1024 + spare_bytes,
        previous_.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
  }
  AddressSpaceLimit(const AddressSpaceLimit&) = delete;
  AddressSpaceLimit& operator=(const AddressSpaceLimit&) = delete;
  ~AddressSpaceLimit() { setrlimit(RLIMIT_AS, &previous_); }

 private:
  rlimit previous_{};
};

void out_of_resources(Rig& rig) {
  static std::atomic<std::size_t> fired = 0;
  const auto count = [](cl_event, cl_int, void*) { ++fired; };
  const Held gate = rig.user_event();
  {
    const AddressSpaceLimit no_room_for_a_stack(256 << 10);
    const cl_int error = clSetEventCallback(gate, CL_COMPLETE, count, nullptr);
    expect(error == CL_OUT_OF_RESOURCES,
           "with no thread, registration gave " + std::to_string(error));
  }
  ok(clSetEventCallback(gate, CL_COMPLETE, count, nullptr), "clSetEventCallback");
  std::size_t accepted = 1;
  cl_int error = CL_SUCCESS;
  {
    const AddressSpaceLimit little_memory(1 << 20);
    while ((error = clSetEventCallback(gate, CL_COMPLETE, count, nullptr)) == CL_SUCCESS)
      ++accepted;
    clSetUserEventStatus(gate, CL_COMPLETE);
    for (int turn = 0; turn < 30000 && fired < accepted; ++turn) std::this_thread::sleep_for(1ms);
  }
  expect(error == CL_OUT_OF_HOST_MEMORY,
         "with no memory, registration gave " + std::to_string(error));
  expect(fired == accepted, "accepted callbacks were lost");
}

}  // namespace

Bodies process_subjects() {
  return {{"threads-on-demand", threads_on_demand},
          {"throwing-callback", throwing_callback},
          {"callback-ends-its-thread", callback_ends_its_thread},
          {"waits-at-exit", waits_at_exit_for_callback},
          {"counts-at-exit", counts_callbacks_at_exit},
          {"exits-from-a-callback", exits_from_a_callback},
          {"child-environment", child_environment},
          {"timestamps-unchanged", timestamps_unchanged},
          {"everything-is-released", everything_is_released},
          {"left-to-driver", left_to_driver},
          {"many-blocked-callbacks", many_blocked_callbacks},
          {"out-of-resources", out_of_resources}};
}

}  // namespace clpulse::doctor
