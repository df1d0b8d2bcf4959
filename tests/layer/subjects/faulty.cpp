// Programs for --hang-after and --check to report on, and correct ones that they must leave alone.

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

// The test kills it, or --check does.
[[noreturn]] void hang() {
  while (true) pause();
}

// Rig::kernel would wait for a first launch, which on the stuck driver never ends.
void stuck_kernel(Rig& rig) {
  const char* code = "kernel void blur() {}";
  cl_program program = clCreateProgramWithSource(rig.context, 1, &code, nullptr, nullptr);
  ok(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), "clBuildProgram");
  cl_command_queue queue = rig.queue();
  const std::size_t size = 1;
  cl_event launch = nullptr;
  ok(clEnqueueNDRangeKernel(queue, clCreateKernel(program, "blur", nullptr), 1, nullptr, &size,
                            nullptr, 0, nullptr, &launch),
     "clEnqueueNDRangeKernel");
  ok(clFlush(queue), "clFlush");
  cl_command_queue other = rig.queue();
  rig.tiny(other, {launch});
  clFinish(other);
  hang();
}

void unset_gate(Rig& rig) {
  cl_command_queue queue = rig.queue();
  rig.tiny(queue, {rig.user_event()});
  clFinish(queue);
  hang();
}

// For the stuck driver, which loses failures too.
void failed_dependency(Rig& rig) {
  cl_command_queue queue = rig.queue();
  cl_event gate = rig.user_event();
  rig.tiny(queue, {gate});
  ok(clSetUserEventStatus(gate, -42), "clSetUserEventStatus");
  clFinish(queue);
  hang();
}

// Standard error is a file here. Each problem lasts until it has been reported, and then some.
void late_gate_and_slow_callback(Rig& rig) {
  std::atomic<off_t> seen = 0;
  const auto dawdle = [&] {
    const auto written = [] { return lseek(STDERR_FILENO, 0, SEEK_END); };
    eventually([&] { return written() > seen; }, "no report came");
    seen = written();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  };
  cl_command_queue queue = rig.queue();
  const Held gate = rig.user_event();
  Log log;
  on_complete(Held(rig.tiny(queue, {gate})), [&](cl_int) {
    dawdle();
    log.add(0);
  });
  dawdle();
  ok(clSetUserEventStatus(gate, CL_COMPLETE), "clSetUserEventStatus");
  log.await(1, "the callback never fired");
}

void leaks(Rig& rig) {
  cl_command_queue queue = rig.queue();
  for (int i = 0; i < 3; ++i) rig.launch(queue);
  rig.tiny(queue);
  const Held retained = rig.marker(queue);
  clRetainEvent(retained);
  ok(clFinish(queue), "clFinish");
}

// The final clFinish must not excuse the missing flushes.
void no_flush(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  for (std::size_t round = 1; round <= 10; ++round) {
    on_complete(Held(rig.tiny(queue)), log.status());
    log.await(round, "the callback never fired");
  }
  ok(clFinish(queue), "clFinish");
}

void no_cross_queue_flush(Rig& rig) {
  const Held first = rig.tiny(rig.queue());
  const Held second = rig.tiny(rig.queue(), {first});
  ok(clWaitForEvents(1, second.list()), "clWaitForEvents");
}

void blocks_in_callback(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  on_complete(Held(rig.tiny(queue)), [&](cl_int) { log.add(clFinish(queue)); });
  ok(clFlush(queue), "clFlush");
  log.await(1, "the callback never fired");
}

// Correct, in every way that comes close to the faults above.
void correct(Rig& rig) {
  struct ReleasedAtExit {
    cl_event event = nullptr;
    ~ReleasedAtExit() { clReleaseEvent(event); }
  };
  static ReleasedAtExit global;
  cl_command_queue queue = rig.queue();
  cl_command_queue other = rig.queue();
  Log log;
  global.event = rig.tiny(queue);
  on_complete(global.event, log.status());
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // The flush comes after the end.
  ok(clFlush(queue), "clFlush");
  log.await(1, "the callback never fired");

  const Held first = rig.tiny(queue);
  const Held second = rig.tiny(other, {first});
  on_complete(second, [&](cl_int) {
    on_complete(Held(rig.tiny(queue)), log.status());
    log.add(clFlush(queue));
  });
  ok(clFlush(other), "clFlush");
  ok(clFlush(queue), "clFlush");  // In either order.
  log.await(3, "the callback never fired");

  on_complete(Held(rig.tiny(queue)), log.status());
  cl_uint word = 0;
  ok(clEnqueueReadBuffer(queue, rig.target, CL_TRUE, 0, sizeof word, &word, 0, nullptr, nullptr),
     "clEnqueueReadBuffer");
  log.await(4, "the callback never fired");

  cl_command_queue unordered = rig.queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const Held unflushed = rig.tiny(other);
  const Held waiting = rig.tiny(unordered, {unflushed});
  ok(clWaitForEvents(1, Held(rig.tiny(unordered)).list()), "clWaitForEvents");  // It needs neither.
  ok(clFinish(other), "clFinish");
  ok(clFinish(unordered), "clFinish");

  cl_command_queue brief = rig.new_queue();
  on_complete(Held(rig.tiny(brief)), log.status());
  clReleaseCommandQueue(brief);
  log.await(5, "the callback never fired");
}

// Exits with whatever is in flight at a moment that the seed picks.
void abrupt_exit(Rig& rig) {
  const std::size_t seed = numbers.at(0);
  const auto nothing = [](cl_event, cl_int, void*) {};
  const auto leave = [](cl_event, cl_int, void*) { std::exit(0); };
  const std::array queues{rig.queue(), rig.queue()};
  ok(clSetEventCallback(rig.tiny(rig.queue(), {rig.user_event()}), CL_COMPLETE, nothing, nullptr),
     "clSetEventCallback");
  for (std::size_t i = 0; i <= seed * 37 % 200; ++i) {
    ok(clSetEventCallback(Held(rig.tiny(queues.at(i % 2))), CL_COMPLETE, nothing, nullptr),
       "clSetEventCallback");
  }
  if (seed % 4 != 0) std::exit(0);
  ok(clSetEventCallback(Held(rig.tiny(queues[0])), CL_COMPLETE, leave, nullptr),
     "clSetEventCallback");
  hang();
}

}  // namespace

Bodies faulty_subjects() {
  return {{"stuck-kernel", stuck_kernel},
          {"unset-gate", unset_gate},
          {"dawdler", late_gate_and_slow_callback},
          {"leaks", leaks},
          {"no-flush", no_flush},
          {"no-cross-queue-flush", no_cross_queue_flush},
          {"blocks-in-callback", blocks_in_callback},
          {"correct", correct},
          {"abrupt-exit", abrupt_exit},
          {"failed-dependency", failed_dependency}};
}

}  // namespace clpulse::doctor
