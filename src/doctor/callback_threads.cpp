// Promises 6 to 8: where callbacks run, what they may do, and what waits for them.

#include <atomic>
#include <cstdlib>
#include <thread>

#include "doctor/scenarios.hpp"

namespace clpulse::doctor {
namespace {

using namespace std::chrono_literals;

// Long enough for a wait that ignores the callback to return first.
void linger() { std::this_thread::sleep_for(30ms); }

void own_thread(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const auto caller = std::this_thread::get_id();
  const auto note_thread = [&](cl_int) { log.add(std::this_thread::get_id() == caller ? 1 : 0); };
  const Held ended = rig.slow(queue);
  on_complete(ended, note_thread);
  ok(clFinish(queue), "clFinish");
  on_complete(ended, note_thread);
  const Held user_event = rig.user_event();
  on_complete(user_event, note_thread);
  ok(clSetUserEventStatus(user_event, CL_COMPLETE), "clSetUserEventStatus");
  expect(log.await(3, "a callback never fired") == std::vector{0, 0, 0},
         "a callback ran inside one of the program's calls");
}

void blocking_callback(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  const Held event = rig.slow(queue);
  on_complete(event, [&](cl_int) {
    cl_uint word = 0;
    {
      const Held copy = rig.copy_source_to_target(queue);
      ok(clWaitForEvents(1, copy.list()), "clWaitForEvents");
      ok(clEnqueueReadBuffer(queue, rig.target, CL_TRUE, 0, sizeof word, &word, 0, nullptr,
                             nullptr),
         "clEnqueueReadBuffer");
      ok(clFinish(queue), "clFinish");
    }
    log.add(static_cast<int>(word));
  });
  ok(clFlush(queue), "clFlush");
  expect(log.await(1, "the callback blocked for ever") == std::vector{1},
         "the read gave other data");
}

void slow_callback(Rig& rig) {
  cl_command_queue own = rig.queue();
  cl_command_queue other = rig.queue();
  Log lane;
  Log elsewhere;
  Log permission;
  const Held first = rig.slow(own);
  const Held second = rig.tiny(own);
  const Held dependent = rig.tiny(other, {second});
  on_complete(dependent, elsewhere.status());
  on_complete(first, [&](cl_int) {
    lane.add(1);
    permission.await(1, "a blocked callback held up the device or another queue's callback");
    lane.add(2);
  });
  on_complete(second, lane.noting(3));
  ok(clFlush(own), "clFlush");
  ok(clFlush(other), "clFlush");
  lane.await(1, "the callback never fired");
  elsewhere.await(1, "a blocked callback held up the device or another queue's callback");
  const Held later = rig.tiny(other);
  on_complete(later, elsewhere.status());
  ok(clFlush(other), "clFlush");
  elsewhere.await(2, "a blocked callback held up another queue's callback");
  permission.add(0);
  expect(lane.await(3, "a callback never fired") == std::vector{1, 2, 3},
         "one queue's callbacks overlapped");
}

void exit_in_callback(Rig& rig) {
  cl_command_queue queue = rig.queue();
  const Held event = rig.slow(queue);
  Log flushed;
  const auto caller = std::this_thread::get_id();
  on_complete(event, [&](cl_int) {
    if (std::this_thread::get_id() != caller) flushed.await(1, "clFlush did not return");
    std::exit(0);
  });
  ok(clFlush(queue), "clFlush");
  flushed.add(0);
  Log().await(1, "the process did not exit");
}

void waits_drain(Rig& rig) {
  cl_command_queue queue = rig.queue();
  cl_uint word = 0;
  const std::vector<std::pair<const char*, std::function<cl_int(cl_event)>>> waits{
      {"clFinish", [&](cl_event) { return clFinish(queue); }},
      {"clWaitForEvents", [&](cl_event event) { return clWaitForEvents(1, &event); }},
      {"a blocking read", [&](cl_event) {
         return clEnqueueReadBuffer(queue, rig.target, CL_TRUE, 0, sizeof word, &word, 0, nullptr,
                                    nullptr);
       }}};
  for (const auto& [name, wait] : waits) {
    for (const bool wait_late : {false, true}) {
      Log log;
      const Held event = rig.slow(queue);
      on_complete(event, [&](cl_int) {
        log.add(1);
        linger();
        log.add(2);
      });
      ok(clFlush(queue), "clFlush");
      if (wait_late) log.await(1, "the callback never fired");
      ok(wait(event), name);
      expect(log.values().size() == 2, std::string(name) + " returned before the callback");
    }
  }
}

void lock_across_wait(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  std::recursive_mutex mutex;  // A driver may run the callback on the waiting thread.
  for (std::size_t round = 1; round <= 3; ++round) {
    const Held event = rig.slow(queue);
    {
      const std::lock_guard waiting(mutex);
      on_complete(event, [&](cl_int status) {
        std::unique_lock<std::recursive_mutex>{mutex}.unlock();
        log.add(status);
      });
      ok(clFinish(queue), "clFinish");
    }
    log.await(round, "the callback never fired");
  }
}

void destructor_order(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  cl_int error = CL_SUCCESS;
  cl_mem memory = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, 4, nullptr, &error);
  ok(error, "clCreateBuffer");
  ok(clSetMemObjectDestructorCallback(
         memory, [](cl_mem, void* data) { static_cast<Log*>(data)->add(2); }, &log),
     "clSetMemObjectDestructorCallback");
  {
    const Held busy = rig.slow(queue);
    cl_event copy = nullptr;
    ok(clEnqueueCopyBuffer(queue, rig.source, memory, 0, 0, 4, 0, nullptr, &copy),
       "clEnqueueCopyBuffer");
    on_complete(Held(copy), [&](cl_int) {
      linger();
      log.add(1);
    });
  }
  clReleaseMemObject(memory);
  ok(clFinish(queue), "clFinish");
  expect(log.await(2, "a callback never fired") == std::vector{1, 2},
         "the destructor callback came first");
}

void exit_drains(Rig& rig) {
  static std::atomic<bool> ran = false;
  cl_command_queue queue = rig.queue();
  const Held event = rig.slow(queue);
  on_complete(event, [](cl_int) {
    linger();
    ran = true;
  });
  std::atexit([] { expect(ran, "exit went ahead of a due callback"); });
  ok(clFlush(queue), "clFlush");
  while (status_of(event) > CL_COMPLETE) std::this_thread::yield();
  std::exit(0);
}

}  // namespace

Bodies callback_thread_scenarios() {
  return {{"own-thread", own_thread},
          {"blocking-callback", blocking_callback},
          {"slow-callback", slow_callback},
          {"exit-in-callback", exit_in_callback},
          {"waits-cover", waits_drain},
          {"lock-across-wait", lock_across_wait},
          {"destructor-order", destructor_order},
          {"exit-covers", exit_drains}};
}

}  // namespace clpulse::doctor
