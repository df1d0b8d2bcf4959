// Programs that the habits of GPU drivers could make slower under a layer than without one. Their
// kernels run until they are told to end, so that whatever waits for one too many hangs.

#include <array>
#include <thread>

#include "layer/subjects/subjects.hpp"

namespace clpulse::doctor {
namespace {

using namespace std::chrono_literals;

// It relies on POCL, whose kernels use the host's memory in place.
class HeldKernel {
 public:
  HeldKernel(Rig& rig, cl_command_queue queue) {
    const char* code =
        "kernel void hold(global volatile int* flags) { flags[0] = 1; while (flags[1] == 0) {} "
        "flags[2] = 1; }";
    cl_program program = clCreateProgramWithSource(rig.context, 1, &code, nullptr, nullptr);
    ok(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), "clBuildProgram");
    kernel = clCreateKernel(program, "hold", nullptr);
    memory = clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, sizeof flags_, &flags_, nullptr);
    ok(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&memory)),
       "clSetKernelArg");
    const std::size_t one = 1;
    ok(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, &event),
       "clEnqueueNDRangeKernel");
    clReleaseProgram(program);
  }
  HeldKernel(const HeldKernel&) = delete;
  HeldKernel& operator=(const HeldKernel&) = delete;
  ~HeldKernel() {
    let_end();
    clWaitForEvents(1, &event);
    clReleaseEvent(event);
    clReleaseKernel(kernel);
    clReleaseMemObject(memory);
  }

  void await_start() const {
    eventually([&] { return flags_[0] != 0; }, "the kernel never started");
  }
  void let_end() { flags_[1] = 1; }
  /// Lets it run to its end, so that the next launch of `kernel` is held.
  void end_and_hold_again() {
    let_end();
    ok(clWaitForEvents(1, &event), "clWaitForEvents");
    flags_[1] = 0;
  }
  bool ended() const { return flags_[2] != 0; }
  /// After long enough for the calling thread to have begun its wait.
  std::jthread let_end_soon(const std::function<void()>& first = [] {}) {
    return std::jthread([this, first] {
      await_start();
      std::this_thread::sleep_for(30ms);
      first();
      let_end();
    });
  }

  cl_kernel kernel = nullptr;
  cl_mem memory = nullptr;
  cl_event event = nullptr;

 private:
  alignas(4096) std::array<std::atomic<int>, 4> flags_{};
};

void callback_before_later_work(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  HeldKernel later(rig, rig.queue());  // Built now, or the poller would have time to ask.
  later.end_and_hold_again();
  HeldKernel first(rig, queue);
  on_complete(first.event, log.status());
  if (numbers.at(0) != 0) ok(clFlush(queue), "clFlush");
  const std::size_t one = 1;
  ok(clEnqueueNDRangeKernel(queue, later.kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr),
     "clEnqueueNDRangeKernel");
  ok(clFlush(queue), "clFlush");
  first.let_end();
  log.await(1, "the callback waited for a later command");
  later.let_end();
  ok(clFinish(queue), "clFinish");
}

// Two more launches of its kernel have no events. One ends with it, and the other is held.
void callback_before_repeated_launch(Rig& rig) {
  cl_command_queue queue = rig.queue();
  Log log;
  HeldKernel later(rig, rig.queue());
  later.end_and_hold_again();
  HeldKernel first(rig, queue);
  on_complete(first.event, log.status());
  ok(clFlush(queue), "clFlush");
  const std::size_t one = 1;
  for (cl_mem flags : {first.memory, later.memory}) {
    ok(clSetKernelArg(first.kernel, 0, sizeof(cl_mem), static_cast<const void*>(&flags)),
       "clSetKernelArg");
    ok(clEnqueueNDRangeKernel(queue, first.kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr),
       "clEnqueueNDRangeKernel");
  }
  ok(clFlush(queue), "clFlush");
  first.let_end();
  log.await(1, "the callback waited for a later launch");
  later.let_end();
  ok(clFinish(queue), "clFinish");
}

void callback_beside_blocked_query(Rig& rig) {
  cl_command_queue busy = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  Log log;
  HeldKernel held(rig, busy);
  on(held.event, CL_RUNNING, [](cl_int) {});  // It has to be asked about.
  ok(clFlush(busy), "clFlush");
  held.await_start();
  cl_command_queue other = rig.queue();
  for (std::size_t round = 1; round <= 20; ++round) {
    on_complete(Held(rig.tiny(other)), log.status());
    ok(clFlush(other), "clFlush");
    log.await(round, "another queue's callback waited for the running command");
    std::this_thread::sleep_for(1ms);
  }
}

void last_release_waits(Rig& rig) {
  cl_command_queue queue = rig.new_queue();
  Log log;
  HeldKernel held(rig, queue);
  on_complete(held.event, log.status());
  const std::jthread ender = held.let_end_soon();
  ok(clReleaseCommandQueue(queue), "clReleaseCommandQueue");
  expect(held.ended(), "the last release did not wait for the queue's work");
  log.await(1, "the callback never fired");
}

// The model's thread for callbacks spins. It must be there only for a callback of the program's.
void spinning_thread(Rig& rig) {
  cl_command_queue queue = rig.queue();
  HeldKernel held(rig, queue);
  const bool with_callback = numbers.at(0) != 0;
  if (with_callback) on_complete(held.event, [](cl_int) {});
  const std::jthread ender = held.let_end_soon([&] {
    eventually([&] { return threads_named("gpu-events").empty() != with_callback; },
               "the driver's thread is not as it would be without the layer");
  });
  ok(clFinish(queue), "clFinish");
}

// The write is to other memory, so the driver itself lets it go ahead of the kernel.
void blocking_write_after_callback(Rig& rig) {
  cl_command_queue queue = rig.queue();
  std::atomic<bool> called = false;
  HeldKernel held(rig, queue);
  on_complete(held.event, [&](cl_int) { called = true; });
  const std::jthread ender = held.let_end_soon();
  const cl_uint word = 7;
  ok(clEnqueueWriteBuffer(queue, rig.target, CL_TRUE, 0, sizeof word, &word, 0, nullptr, nullptr),
     "clEnqueueWriteBuffer");
  expect(called, "the write returned before an earlier command's callback");
}

void beside_a_blocking_transfer(Rig& rig) {
  cl_command_queue queue = rig.queue();
  HeldKernel held(rig, queue);
  Log log;
  const std::jthread other_thread = held.let_end_soon([&] {
    cl_command_queue other = rig.new_queue();
    on_complete(Held(rig.tiny(other)), log.status());
    ok(clFinish(other), "clFinish");
    log.await(1, "the callback never fired");
    clReleaseCommandQueue(other);
  });
  int ended = 0;
  ok(clEnqueueReadBuffer(queue, held.memory, CL_TRUE, 2 * sizeof ended, sizeof ended, &ended, 0,
                         nullptr, nullptr),
     "clEnqueueReadBuffer");
  expect(ended == 1, "the read did not wait for the kernel");
}

// The write has to wait for the kernel, and none of that is the write's own time.
void times_of_transfers_and_markers(Rig& rig) {
  cl_command_queue queue = rig.queue(CL_QUEUE_PROFILING_ENABLE);
  const std::vector<char> data(32 << 20);
  cl_mem large = rig.buffer(data.size());
  HeldKernel held(rig, queue);
  const std::jthread ender = held.let_end_soon();
  cl_event event = nullptr;
  ok(clEnqueueWriteBuffer(queue, large, CL_TRUE, 0, data.size(), data.data(), 0, nullptr, &event),
     "clEnqueueWriteBuffer");
  const Held write = event;
  const Held marker = rig.marker(queue);
  ok(clFinish(queue), "clFinish");
  const cl_ulong started = time_of(write, CL_PROFILING_COMMAND_START);
  const cl_ulong ended = time_of(write, CL_PROFILING_COMMAND_END);
  expect(started >= time_of(held.event, CL_PROFILING_COMMAND_END), "the write overlaps the kernel");
  expect(ended - started > 300'000, "32 MB were written at over 100 GB/s");
  expect(time_of(marker, CL_PROFILING_COMMAND_END) - ended < 60'000'000'000,
         "the marker is on another clock");
}

}  // namespace

Bodies gpu_subjects() {
  return {{"callback-before-later-work", callback_before_later_work},
          {"callback-before-repeated-launch", callback_before_repeated_launch},
          {"callback-beside-blocked-query", callback_beside_blocked_query},
          {"last-release-waits", last_release_waits},
          {"spinning-thread", spinning_thread},
          {"blocking-write-after-callback", blocking_write_after_callback},
          {"beside-a-blocking-transfer", beside_a_blocking_transfer},
          {"times-of-transfers-and-markers", times_of_transfers_and_markers}};
}

}  // namespace clpulse::doctor
