// Promises 1 to 5: that callbacks fire, once, with what, and in which order.

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include "doctor/scenarios.hpp"

namespace clpulse::doctor {
namespace {

constexpr cl_int kFailure = -42;
const char* const kNeverFired = "the callback never fired";

void expect_values(const std::vector<int>& got, const std::vector<int>& wanted, const char* what) {
  expect(got == wanted, std::string(what) + " were " + text(got) + ", not " + text(wanted));
}

void expect_failures(const std::vector<int>& statuses) {
  expect(std::ranges::all_of(statuses, [](int status) { return status < 0; }),
         "callbacks of failed events got " + text(statuses));
}

void flushed_callback(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const Held event = rig.launch(queue);
  on_complete(event, log.status());
  ok(clFlush(queue), "clFlush");
  expect_values(log.await(1, kNeverFired), {CL_COMPLETE}, "the statuses");
}

void unflushed_callback(Rig& rig) {
  Log log;
  const Held event = rig.slow(rig.queue());
  on_complete(event, log.status());
  expect_values(log.await(1, kNeverFired), {CL_COMPLETE}, "the statuses");
}

void polled_status(Rig& rig) {
  const Held event = rig.slow(rig.queue());
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (status_of(event) > CL_COMPLETE) {
    expect(std::chrono::steady_clock::now() < deadline, "the command never ended");
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

void cross_queue(Rig& rig) {
  Log log;
  const Held first = rig.slow(rig.queue());
  const Held second = rig.tiny(rig.queue(), {first});
  const Held third = rig.tiny(rig.queue(), {second});
  on_complete(third, log.status());
  expect_values(log.await(1, kNeverFired), {CL_COMPLETE}, "the statuses");
}

void reverse_registration(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const Held user_event = rig.user_event();
  const Held first = rig.slow(queue);
  const Held second = rig.tiny(queue, {user_event});
  on_complete(second, log.status());
  on_complete(first, [&](cl_int) {
    ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
    log.add(clFlush(queue));
  });
  ok(clFlush(queue), "clFlush");
  expect_values(log.await(2, kNeverFired), {0, 0}, "the statuses");
}

void late_callback(Rig& rig) {
  Log log;
  const Held event = rig.tiny(rig.queue());
  ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
  on_complete(event, log.status());
  on_complete(event, log.status());
  log.await(2, kNeverFired);
  ok(clWaitForEvents(1, event.list()), "clWaitForEvents");
  expect_values(log.values(), {CL_COMPLETE, CL_COMPLETE}, "the statuses");
}

void failure_callbacks(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const Held user_event = rig.user_event();
  const Held dependent = rig.tiny(queue, {user_event});
  on_complete(user_event, log.status());
  on_complete(dependent, log.status());
  cl_event released = rig.tiny(queue, {user_event});
  on_complete(released, log.status());
  clReleaseEvent(released);
  ok(clSetUserEventStatus(user_event, kFailure), "clSetUserEventStatus");
  ok(clFlush(queue), "clFlush");
  expect_failures(log.await(3, "a callback of a failed event never fired"));
  clFinish(queue);
  expect(log.values().size() == 3, "a callback fired twice");
}

void failure_status(Rig& rig) {
  Log log;
  const Held user_event = rig.user_event();
  ok(clSetUserEventStatus(user_event, kFailure), "clSetUserEventStatus");
  on_complete(user_event, log.status());
  expect_values(log.await(1, kNeverFired), {kFailure}, "the statuses");
}

void behind_failure(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const Held user_event = rig.user_event();
  ok(clSetUserEventStatus(user_event, kFailure), "clSetUserEventStatus");
  cl_event event = nullptr;
  const cl_int refusal =
      clEnqueueCopyBuffer(queue, rig.source, rig.target, 0, 0, 4, 1, user_event.list(), &event);
  if (refusal == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) return;
  ok(refusal, "clEnqueueCopyBuffer");
  const Held dependent = event;
  expect(info_of<cl_command_queue>(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE) == queue,
         "the event names another queue");
  on(dependent, CL_RUNNING, log.status());
  on_complete(dependent, log.status());
  ok(clFlush(queue), "clFlush");
  expect_failures({log.await(2, "the command never ended").back()});
  expect(clWaitForEvents(1, &event) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
         "clWaitForEvents did not report the failure");
  clFinish(queue);
}

void released_early(Rig& rig) {
  Log log;
  cl_command_queue queue = rig.new_queue();
  cl_event event = rig.slow(queue);
  on_complete(event, [&log, event](cl_int) { log.add(status_of(event)); });
  clReleaseEvent(event);
  clReleaseCommandQueue(queue);
  expect_values(log.await(1, kNeverFired), {CL_COMPLETE}, "the statuses");

  queue = rig.new_queue();
  event = rig.slow(queue);
  ok(clFlush(queue), "clFlush");
  on_complete(event, [&, event, queue](cl_int) {
    log.add(clReleaseEvent(event) | clReleaseCommandQueue(queue));
  });
  expect_values(log.await(2, kNeverFired), {0, 0}, "the results");

  cl_event user_event = rig.user_event();
  on_complete(user_event, [&log, user_event](cl_int) { log.add(clReleaseEvent(user_event)); });
  ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  expect_values(log.await(3, kNeverFired), {0, 0, 0}, "the results");
}

void callback_chain(Rig& rig) {
  constexpr int kLength = 1000;
  cl_command_queue queue = rig.queue();
  Log log;
  std::function<void(int)> step = [&](int number) {
    if (number < kLength) {
      const Held event = rig.tiny(queue);
      on_complete(event, [&step, number](cl_int) { step(number + 1); });
      ok(clFlush(queue), "clFlush");
    }
    log.add(number);
  };
  step(0);
  log.await(kLength + 1, "the chain broke off");
  ok(clFinish(queue), "clFinish");
  expect(log.values().size() == kLength + 1, "a callback fired twice");
}

// Registers in the worst order, two for each state, on a command that has not begun.
std::vector<int> fire_all_states(Rig& rig, Log& statuses) {
  cl_command_queue queue = rig.queue();
  Log order;
  const Held user_event = rig.user_event();
  const Held event = rig.tiny(queue, {user_event});
  int number = 0;
  for (const cl_int state :
       {CL_COMPLETE, CL_RUNNING, CL_SUBMITTED, CL_COMPLETE, CL_RUNNING, CL_SUBMITTED}) {
    on(event, state, [&, state, id = number++](cl_int status) {
      statuses.add(status - state);
      order.add(id);
    });
  }
  ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  return order.await(6, "a callback for a skipped state never fired");
}

void registered_status(Rig& rig) {
  Log differences;
  fire_all_states(rig, differences);
  expect(differences.values() == std::vector<int>(6, 0),
         "a callback got another state than its own");
}

void event_order(Rig& rig) {
  Log differences;
  expect_values(fire_all_states(rig, differences), {2, 5, 1, 4, 0, 3}, "the turns");
}

void queue_order(Rig& rig) {
  std::vector<int> turns(300);
  std::iota(turns.begin(), turns.end(), 0);
  cl_command_queue queue = rig.queue();
  Log log;
  for (const int turn : turns) {
    const Held event = turn % 100 == 0 ? rig.slow(queue) : rig.tiny(queue);
    on_complete(event, log.noting(turn));
  }
  ok(clFinish(queue), "clFinish");
  expect(log.await(turns.size(), kNeverFired) == turns, "callbacks came out of order");
}

void out_of_order(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  Log log;
  const Held user_event = rig.user_event();
  const Held stuck = rig.tiny(queue, {user_event});
  on_complete(stuck, log.noting(2));
  const Held free = rig.slow(queue);
  on_complete(free, log.noting(1));
  ok(clFlush(queue), "clFlush");
  log.await(1, "a blocked command held back another's callback");
  ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFlush(queue), "clFlush");
  expect_values(log.await(2, kNeverFired), {1, 2}, "the turns");
}

void results_visible(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  Log log;
  std::array<cl_uint, Rig::kWords> words{};
  const Held busy = rig.slow(queue);
  const Held copy = rig.copy_source_to_target(queue);
  cl_event read = nullptr;
  ok(clEnqueueReadBuffer(queue, rig.target, CL_FALSE, 0, sizeof words, words.data(), 0, nullptr,
                         &read),
     "clEnqueueReadBuffer");
  on_complete(read, [&, read](cl_int) {
    time_of(read, CL_PROFILING_COMMAND_END);
    log.add(static_cast<int>(words.back()));
  });
  clReleaseEvent(read);
  ok(clFlush(queue), "clFlush");
  expect_values(log.await(1, kNeverFired), {Rig::kWords}, "the data");
}

void blocking_write(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const cl_uint word = 7;
  for (int round = 0; round < 4; ++round) {
    const Held busy = rig.slow(queue);
    cl_event write = nullptr;
    ok(clEnqueueWriteBuffer(queue, rig.target, CL_TRUE, 0, sizeof word, &word, 0, nullptr, &write),
       "clEnqueueWriteBuffer");
    expect(status_of(Held(write)) == CL_COMPLETE, "the write was pending when its call returned");
    ok(clFinish(queue), "clFinish");
  }
}

}  // namespace

Bodies delivery_scenarios() {
  return {{"flushed-callback", flushed_callback},
          {"unflushed-callback", unflushed_callback},
          {"polled-status", polled_status},
          {"blocking-write", blocking_write},
          {"cross-queue", cross_queue},
          {"reverse-registration", reverse_registration},
          {"late-callback", late_callback},
          {"failure-callbacks", failure_callbacks},
          {"failure-status", failure_status},
          {"behind-failure", behind_failure},
          {"released-early", released_early},
          {"callback-chain", callback_chain},
          {"registered-status", registered_status},
          {"event-order", event_order},
          {"queue-order", queue_order},
          {"out-of-order", out_of_order},
          {"results-visible", results_visible}};
}

}  // namespace clpulse::doctor
