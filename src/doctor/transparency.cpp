// Promise 10: error codes, threads, exit and fork.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "common/names.hpp"
#include "doctor/scenarios.hpp"

namespace clpulse::doctor {
namespace {

void error_codes(Rig& rig) {
  const auto gives = [](const char* call, cl_int code, cl_int wanted) {
    expect(code == wanted, std::string(call) + " gave " + std::string(error_name(code)) + ", not " +
                               std::string(error_name(wanted)));
  };
  const auto ignore = [](cl_event, cl_int, void*) {};
  cl_command_queue queue = rig.queue();
  const Held user_event = rig.user_event();
  const Rig other(rig.device);
  const Held foreign = other.user_event();
  const std::array<cl_event, 2> mixed{user_event, foreign};
  const std::array<cl_event, 2> with_null{user_event, nullptr};
  cl_uint word = 0;
  const auto read = [&](std::size_t offset, cl_uint count, const cl_event* waits) {
    return clEnqueueReadBuffer(queue, rig.source, CL_TRUE, offset, sizeof word, &word, count, waits,
                               nullptr);
  };

  gives("a callback on no event", clSetEventCallback(nullptr, CL_COMPLETE, ignore, nullptr),
        CL_INVALID_EVENT);
  gives("a null callback", clSetEventCallback(user_event, CL_COMPLETE, nullptr, nullptr),
        CL_INVALID_VALUE);
  gives("a callback for CL_QUEUED", clSetEventCallback(user_event, CL_QUEUED, ignore, nullptr),
        CL_INVALID_VALUE);
  gives("a callback for a negative state", clSetEventCallback(user_event, -1, ignore, nullptr),
        CL_INVALID_VALUE);
  gives("a wait on no events", clWaitForEvents(0, user_event.list()), CL_INVALID_VALUE);
  gives("a wait on a null list", clWaitForEvents(1, nullptr), CL_INVALID_VALUE);
  gives("a wait on a null event", clWaitForEvents(2, with_null.data()), CL_INVALID_EVENT);
  gives("a wait across contexts", clWaitForEvents(2, mixed.data()), CL_INVALID_CONTEXT);
  gives("finishing no queue", clFinish(nullptr), CL_INVALID_COMMAND_QUEUE);
  gives("flushing no queue", clFlush(nullptr), CL_INVALID_COMMAND_QUEUE);
  gives("a read with a null wait list", read(0, 1, nullptr), CL_INVALID_EVENT_WAIT_LIST);
  gives("a blocked read out of bounds", read(1 << 20, 1, user_event.list()), CL_INVALID_VALUE);
  gives("setting a user event to CL_RUNNING", clSetUserEventStatus(user_event, CL_RUNNING),
        CL_INVALID_VALUE);
  gives("setting a user event", clSetUserEventStatus(user_event, CL_COMPLETE), CL_SUCCESS);
  gives("setting a user event twice", clSetUserEventStatus(user_event, CL_COMPLETE),
        CL_INVALID_OPERATION);
  clSetUserEventStatus(foreign, CL_COMPLETE);
}

void threads(Rig& rig) {
  constexpr std::size_t kThreads = 4;
  constexpr std::size_t kLaunches = 100;
  cl_command_queue queue = rig.queue();
  rig.kernel();
  Log log;
  std::vector<std::thread> workers;
  workers.reserve(kThreads);
  while (workers.size() < kThreads) {
    workers.emplace_back([&] {
      for (std::size_t launch = 0; launch < kLaunches; ++launch) {
        const Held event = rig.launch(queue);
        on_complete(event, log.status());
        if (launch % 10 == 0) ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
      }
      ok(clFinish(queue), "clFinish");
    });
  }
  for (std::thread& worker : workers) worker.join();
  log.await(kThreads * kLaunches, "a callback never fired");
  cl_uint count = 0;
  ok(clEnqueueReadBuffer(queue, rig.target, CL_TRUE, 0, sizeof count, &count, 0, nullptr, nullptr),
     "clEnqueueReadBuffer");
  expect(count == kThreads * kLaunches + 1, "the kernel ran " + std::to_string(count) + " times");
}

// A round proves nothing if its commands end before the other thread starts.
void finish_elsewhere(Rig& rig) {
  cl_command_queue queue = rig.queue();
  for (int round = 0, telling = 0; round < 6 && telling < 2; ++round) {
    for (int copy = 0; copy < 3; ++copy) clReleaseEvent(rig.slow(queue));
    const Held last = rig.slow(queue);
    std::thread([&] {
      if (status_of(last) != CL_COMPLETE) ++telling;
      ok(clFinish(queue), "clFinish");
      expect(status_of(last) == CL_COMPLETE, "clFinish returned while a command was pending");
    }).join();
  }
}

void finish_after_flush(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const Held event = rig.slow(queue);
  ok(clFlush(queue), "clFlush");
  ok(clFinish(queue), "clFinish");
  expect(status_of(event) == CL_COMPLETE, "clFinish returned while a command was pending");
}

void leave_work_pending(Rig& rig) {
  const auto ignore = [](cl_event, cl_int, void*) {};
  cl_command_queue queue = rig.queue();
  for (int copy = 0; copy < 50; ++copy) {
    ok(clSetEventCallback(Held(rig.tiny(queue)), CL_COMPLETE, ignore, nullptr),
       "clSetEventCallback");
  }
  ok(clFlush(queue), "clFlush");
  const Held user_event = rig.user_event();
  clRetainEvent(user_event);
  ok(clSetEventCallback(rig.tiny(rig.queue(), {user_event}), CL_COMPLETE, ignore, nullptr),
     "clSetEventCallback");
}

void exit_pending(Rig& rig) {
  leave_work_pending(rig);
  std::exit(0);
}

void exit_handler(Rig& rig) {
  static Rig* survivor = nullptr;
  static const auto round_trip = [] {
    cl_command_queue queue = survivor->queue();
    Log log;
    const Held event = survivor->slow(queue);
    on_complete(event, log.status());
    ok(clFlush(queue), "clFlush");
    log.await(1, "the callback never fired");
    ok(clFinish(queue), "clFinish");
  };
  survivor = &rig;
  std::atexit([] { round_trip(); });  // Registered first, so it runs after the engine has stopped.
  round_trip();
  std::exit(0);
}

void fork_with_work_pending(Rig& rig) {
  static const pid_t parent = getpid();
  // The driver's own exit handlers may wait for threads that the child lacks. This one runs after
  // the layer's, and keeps them out of it.
  std::atexit([] {
    if (getpid() != parent) _exit(0);
  });
  cl_command_queue queue = rig.queue();
  Log log;
  const Held user_event = rig.user_event();
  const Held event = rig.tiny(queue, {user_event});
  on_complete(event, log.status());
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "the child did not exit cleanly");
  ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  expect(log.await(1, "the parent's callback never fired") == std::vector{0},
         "the callback failed");
}

}  // namespace

Bodies transparency_scenarios() {
  return {{"error-codes", error_codes},           {"threads", threads},
          {"finish-elsewhere", finish_elsewhere}, {"finish-after-flush", finish_after_flush},
          {"exit-pending", exit_pending},         {"exit-handler", exit_handler},
          {"fork", fork_with_work_pending}};
}

}  // namespace clpulse::doctor
