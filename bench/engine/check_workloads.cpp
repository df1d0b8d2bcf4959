#include "engine/check_workloads.hpp"

#include <algorithm>
#include <array>

namespace clpulse::bench {
namespace {

using doctor::Held;
using doctor::ok;

cl_kernel build_scale(const doctor::Rig& rig) {
  const char* source =
      "kernel void scale(global uint* in, global uint* out) {"
      "  out[get_global_id(0)] = 3 * in[get_global_id(0)] + 1; }";
  cl_program program = clCreateProgramWithSource(rig.context, 1, &source, nullptr, nullptr);
  ok(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), "clBuildProgram");
  cl_kernel kernel = clCreateKernel(program, "scale", nullptr);
  clReleaseProgram(program);
  return kernel;
}

cl_event scale(const doctor::Rig& rig, cl_command_queue queue, cl_mem in, cl_mem out,
               std::size_t words, cl_event after) {
  static cl_kernel kernel = build_scale(rig);
  ok(clSetKernelArg(kernel, 0, sizeof in, &in), "clSetKernelArg");
  ok(clSetKernelArg(kernel, 1, sizeof out, &out), "clSetKernelArg");
  cl_event event = nullptr;
  ok(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &words, nullptr, after != nullptr ? 1 : 0,
                            after != nullptr ? &after : nullptr, &event),
     "clEnqueueNDRangeKernel");
  return event;
}

void finish_all(const Stage& stage) {
  for (cl_command_queue queue : stage.queues) ok(clFinish(queue), "clFinish");
}

}  // namespace

Figures pipeline(Stage& stage) {
  constexpr std::size_t kBytes = 16 << 20;
  constexpr std::size_t kWords = kBytes / sizeof(cl_uint);
  constexpr std::size_t kBatches = 20;
  static const std::vector<cl_uint> input(kWords, 7);
  static std::vector<cl_uint> output(kWords);
  cl_command_queue transfers = stage.queue(0);
  cl_command_queue kernels = stage.queue(1);
  std::array<cl_event, 2> scaled{};
  const double began = now();
  for (std::size_t batch = 0; batch <= kBatches; ++batch) {
    const std::size_t side = batch % 2;
    if (batch != kBatches) {
      cl_mem in = stage.buffer(side, kBytes);
      cl_event uploaded = nullptr;
      ok(clEnqueueWriteBuffer(transfers, in, CL_FALSE, 0, kBytes, input.data(), 0, nullptr,
                              &uploaded),
         "clEnqueueWriteBuffer");
      ok(clFlush(transfers), "clFlush");
      scaled[side] =
          scale(stage.rig, kernels, in, stage.buffer(2 + side, kBytes), kWords, Held(uploaded));
      ok(clFlush(kernels), "clFlush");
    }
    if (batch == 0) continue;
    ok(clEnqueueReadBuffer(transfers, stage.buffer(3 - side, kBytes), CL_FALSE, 0, kBytes,
                           output.data(), 1, Held(scaled[1 - side]).list(), nullptr),
       "clEnqueueReadBuffer");
  }
  finish_all(stage);
  doctor::expect(output.back() == 22, "the pipeline's result is wrong");
  return {{"cost", (now() - began) / kBatches}};
}

Figures spread(Stage& stage) {
  constexpr std::size_t kLaunches = 10000;
  const std::size_t queues = std::stoul(stage.arguments.at(1));
  const std::size_t buffers = std::stoul(stage.arguments.at(2));
  const double began = now();
  for (std::size_t i = 0; i < kLaunches; ++i) {
    clReleaseEvent(scale(stage.rig, stage.queue(i % queues), stage.rig.source,
                         stage.buffer(i % buffers, 64), 1, nullptr));
  }
  finish_all(stage);
  return {{"cost", (now() - began) / kLaunches}};
}

Figures crossing(Stage& stage) {
  std::vector<double> heap;
  heap.reserve(1000);
  cl_event last = nullptr;
  for (int command = 1; command <= 1000000; ++command) {
    cl_command_queue queue = stage.queue(command % 2);
    cl_event next = scale(stage.rig, queue, stage.rig.source, stage.rig.target, 1, last);
    ok(clFlush(queue), "clFlush");
    if (last != nullptr) clReleaseEvent(last);
    last = next;
    if (command % 1000 != 0) continue;
    finish_all(stage);
    heap.push_back(heap_bytes());
  }
  const Held released = last;
  // One reading would include whatever part of its burst had yet to be released.
  const auto least_before = [&](long burst) {
    return *std::min_element(&heap[burst - 50], heap.data() + burst);
  };
  return {{"growth", (least_before(1000) - least_before(100)) / 1000}};
}

}  // namespace clpulse::bench
