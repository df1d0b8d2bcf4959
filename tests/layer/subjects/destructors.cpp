// Destructor callbacks, from each kind of thread that can come to run one.

#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

using namespace std::chrono_literals;

cl_mem buffer_with_destructor(Rig& rig, std::function<void()>& destructor) {
  cl_mem memory = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
  ok(clSetMemObjectDestructorCallback(
         memory,
         [](cl_mem, void* data) { std::function (*static_cast<std::function<void()>*>(data))(); },
         &destructor),
     "clSetMemObjectDestructorCallback");
  return memory;
}

void copy_into_and_release(Rig& rig, cl_command_queue queue, cl_mem memory, cl_event gate) {
  ok(clEnqueueCopyBuffer(queue, rig.source, memory, 0, 0, 4, 1, &gate, nullptr),
     "clEnqueueCopyBuffer");
  clReleaseMemObject(memory);
}

void after_a_backlog(Rig& rig) {
  constexpr std::size_t kBacklog = 3000;
  cl_command_queue queue = rig.queue();
  Log callbacks;
  Log seen;
  std::function<void()> destructor = [&] { seen.add(static_cast<int>(callbacks.values().size())); };
  const Held gate = rig.user_event();
  for (std::size_t i = 0; i < kBacklog; ++i)
    on_complete(Held(rig.tiny(queue, {gate})), callbacks.status());
  copy_into_and_release(rig, queue, buffer_with_destructor(rig, destructor), gate);
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  expect(seen.await(1, "the destructor never ran") == std::vector<int>{kBacklog},
         "it overtook callbacks");
}

void from_a_callback(Rig& rig) {
  Log log;
  std::function<void()> destructor = [&] { log.add(3); };
  cl_mem memory = buffer_with_destructor(rig, destructor);
  cl_command_queue queue = rig.queue();
  const Held gate = rig.user_event();
  const Held event = rig.tiny(queue, {gate});
  on_complete(event, [&](cl_int) {
    log.add(1);
    clReleaseMemObject(memory);
  });
  on_complete(event, log.noting(2));
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  expect(log.values() == std::vector{1, 2, 3}, "the turns were " + text(log.values()));
}

// The command's other callbacks may be a long way off, and the command may need the destructor.
void from_an_early_callback(Rig& rig) {
  static Log destroyed;
  Log log;
  std::function<void()> destructor = [] { destroyed.add(0); };
  cl_mem memory = buffer_with_destructor(rig, destructor);
  cl_command_queue queue = rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const Held gate = rig.user_event();
  const auto work = [](void*) { destroyed.await(1, "the destructor waited for the command"); };
  cl_event event = nullptr;
  ok(clEnqueueNativeKernel(queue, work, nullptr, 0, 0, nullptr, nullptr, 1, gate.list(), &event),
     "clEnqueueNativeKernel");
  const Held held = event;
  on_complete(event, log.noting(2));
  on(event, CL_SUBMITTED, [&](cl_int) {
    clReleaseMemObject(memory);
    log.add(static_cast<int>(destroyed.values().size()));
  });
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  expect(log.values() == std::vector{1, 2}, "the destructor was put behind the command's end");
}

void beside_a_blocked_callback(Rig& rig) {
  Log log;
  Log permission;
  std::function<void()> destructor = [&] { log.add(3); };
  on_complete(Held(rig.tiny(rig.queue())), [&](cl_int) {
    log.add(1);
    permission.await(1, "the device waited for a callback");
    log.add(2);
  });
  log.await(1, "the callback never fired");
  cl_command_queue queue = rig.queue();
  const Held gate = rig.user_event();
  for (int i = 0; i < 8; ++i)
    copy_into_and_release(rig, queue, buffer_with_destructor(rig, destructor), gate);
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
  permission.add(0);
  expect(log.await(10, "a destructor never ran").at(1) == 2,
         "a destructor overtook a due callback");
}

// It needs a lock whose holder is making a call of its own.
void during_a_failure(Rig& rig) {
  Log entered;
  Log finished;
  Log done;
  std::function<void()> destructor = [&] {
    entered.add(0);
    finished.await(1, "another thread's enqueue waited for the destructor");
    done.add(0);
  };
  const Held gate = rig.user_event();
  const Held other_gate = rig.user_event();
  cl_command_queue other = rig.queue();
  copy_into_and_release(rig, rig.queue(), buffer_with_destructor(rig, destructor), gate);
  const std::jthread failer([&] { clSetUserEventStatus(gate, -1); });
  entered.await(1, "the destructor never ran");
  clReleaseEvent(rig.tiny(other, {other_gate}));
  ok(clSetUserEventStatus(other_gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(other), "clFinish");
  finished.add(0);
  done.await(1, "the destructor never returned");
}

void awaited_by_its_callback(Rig& rig) {
  cl_command_queue queue = rig.queue();
  for (int round = 0; round < 4; ++round) {
    Log destroyed;
    Log log;
    std::function<void()> destructor = [&] { destroyed.add(0); };
    cl_mem memory = buffer_with_destructor(rig, destructor);
    const Held gate = rig.user_event();
    const Held event = rig.tiny(queue, {gate});
    on_complete(event, [&](cl_int) {
      clReleaseMemObject(memory);
      // A busy machine can hide that the first returned at once, but two are always enough.
      expect(round < 2 || !destroyed.values().empty(), "the limit was waited out again");
      destroyed.await(1, "the destructor waited for the callback that waits for it");
    });
    on_complete(event, log.noting(0));
    ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
    log.await(1, "a callback never fired");
  }
}

// Has the driver destroy buffers while a callback is blocked, so that their destructors are put
// off. It needs a driver with one worker.
void postpone_destructors(Rig& rig, int count, std::function<void()>& destructor,
                          const std::function<void()>& in_callback) {
  static Log entered;
  on_complete(Held(rig.tiny(rig.queue())), [in_callback](cl_int) {
    entered.add(0);
    in_callback();
  });
  entered.await(1, "the callback never fired");
  cl_command_queue queue = rig.queue();
  const Held gate = rig.user_event();
  for (int i = 0; i < count; ++i)
    copy_into_and_release(rig, queue, buffer_with_destructor(rig, destructor), gate);
  const Held last = rig.tiny(queue);  // It starts once the buffers are gone.
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  ok(clFinish(queue), "clFinish");
}

void postponed_at_exit(Rig& rig) {
  static std::atomic<int> destroyed = 0;
  static std::function<void()> destructor = [] {
    std::this_thread::sleep_for(20ms);
    ++destroyed;
  };
  static Log permission;
  postpone_destructors(rig, 3, destructor, [] { permission.await(1, "no permission"); });
  std::atexit([] { expect(destroyed == 3, "exit went ahead of a postponed destructor"); });
  permission.add(0);
}

// Each destructor makes a callback due, which waits for the next destructor. They are covered in
// two batches, so one of those waits may be in vain.
void not_behind_newer_callbacks(Rig& rig) {
  static constexpr int kCount = 6;
  static std::atomic<int> begun = 0;
  static std::atomic<int> in_vain = 0;
  static Log permission;
  static Log entered;
  static Log done;
  static cl_command_queue queue = rig.queue();
  static std::function<void()> destructor = [&rig] {
    const int number = ++begun;
    if (number == kCount) return done.add(0);
    if (number == 1) return;
    on_complete(Held(rig.tiny(queue)), [number](cl_int) {
      entered.add(0);
      for (int tries = 0; begun == number && tries < 2000; ++tries)
        std::this_thread::sleep_for(1ms);
      if (begun == number) ++in_vain;
    });
    entered.await(number - 1, "the newer callback never fired");
  };
  postpone_destructors(rig, kCount, destructor, [] { permission.await(1, "no permission"); });
  permission.add(0);
  done.await(1, "a destructor never ran");
  expect(in_vain <= 1, "destructors waited for newer callbacks");
}

// Run with a short limit on covers, and checked for silence.
void past_a_slow_callback(Rig& rig) {
  static Log destroyed;
  static Log returned;
  std::function<void()> destructor = [] { destroyed.add(0); };
  postpone_destructors(rig, 1, destructor, [] {
    destroyed.await(1, "the destructor waited without a limit");
    returned.add(0);
  });
  returned.await(1, "the callback never returned");
  std::_Exit(0);  // Exit's own cover could give up on a busy machine.
}

// A program may hold a recursive lock around these calls, and take it in their callbacks.
void on_the_callers_thread(Rig& rig) {
  static const std::thread::id caller = std::this_thread::get_id();
  static int calls = 0;
  static std::function<void()> called = [] {
    expect(std::this_thread::get_id() == caller, "a callback ran on another thread");
    ++calls;
  };
  cl_mem parent = buffer_with_destructor(rig, called);
  const cl_buffer_region region{0, 4};
  cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  clReleaseMemObject(parent);
  ok(clReleaseMemObject(part), "clReleaseMemObject");
  expect(calls == 1, "the parent's destructor did not run");

  const auto notify = [](cl_program, void*) { called(); };
  const char* source = "kernel void empty() {}";
  cl_program program = clCreateProgramWithSource(rig.context, 1, &source, nullptr, nullptr);
  ok(clCompileProgram(program, 0, nullptr, "", 0, nullptr, nullptr, notify, nullptr), "compiling");
  clReleaseProgram(
      clLinkProgram(rig.context, 0, nullptr, "", 1, &program, notify, nullptr, nullptr));
  ok(clBuildProgram(program, 0, nullptr, "", notify, nullptr), "clBuildProgram");
  clReleaseProgram(program);
  expect(calls == 4, "a build's callback did not run");
}

}  // namespace

Bodies destructor_subjects() {
  return {{"after-a-backlog", after_a_backlog},
          {"from-a-callback", from_a_callback},
          {"from-an-early-callback", from_an_early_callback},
          {"beside-a-blocked-callback", beside_a_blocked_callback},
          {"during-a-failure", during_a_failure},
          {"awaited-by-its-callback", awaited_by_its_callback},
          {"postponed-at-exit", postponed_at_exit},
          {"not-behind-newer-callbacks", not_behind_newer_callbacks},
          {"past-a-slow-callback", past_a_slow_callback},
          {"on-the-callers-thread", on_the_callers_thread}};
}

}  // namespace clpulse::doctor
