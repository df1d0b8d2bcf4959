#include "check/subject.hpp"

#include <algorithm>

namespace clpulse::doctor {
namespace {

constexpr const char* kKernels = R"(
#define I get_global_id(0)
kernel void add(global uint* from, global uint* to) { to[I] = from[I] + I + 1; }
kernel void number(global uint* data) { data[I] = I; }
kernel void bump(global uint* data) { data[I] = data[I] * 3 + 1; }
kernel void even(global uchar* data) { data[2 * I] += 1; }
kernel void odd(global uchar* data) { data[2 * I + 1] += 1; }
typedef struct { uchar red, green, blue, alpha; } Point;
kernel void red(global Point* data) { data[I].red = 1; }
kernel void green(global Point* data) { data[I].green = 1; }
kernel void cast(global const uint* data) { ((global uint*)data)[I] += 1; }
kernel void count(global uint* data) { atomic_inc(data); }
kernel void spin(global volatile uint* flag) { while (*flag == 0) {} }
kernel void doomed(global uint* data) { data[I] = 1; }
)";

const cl_event* list_of(const Waits& waits) { return waits.empty() ? nullptr : waits.data(); }
cl_uint length_of(const Waits& waits) { return static_cast<cl_uint>(waits.size()); }

}  // namespace

Bench::Bench(Rig& its_rig) : rig(its_rig), one(rig.queue()), two(rig.queue()) {
  x = buffer();
  y = buffer();
  z = buffer();
}

Bench::~Bench() {
  finish();
  for (cl_event event : events_) {
    if (event != nullptr) clReleaseEvent(event);
  }
  for (cl_kernel made : kernels_) clReleaseKernel(made);
  for (cl_mem made : buffers_) clReleaseMemObject(made);
  if (program_ != nullptr) clReleaseProgram(program_);
}

cl_mem Bench::buffer() {
  std::vector<cl_uint> zeros(kCount);
  return buffers_.emplace_back(
      clCreateBuffer(rig.context, CL_MEM_COPY_HOST_PTR, kBytes, zeros.data(), nullptr));
}

cl_mem Bench::part_of(cl_mem whole, std::size_t first, std::size_t count) {
  const cl_buffer_region region{4 * first, 4 * count};
  return buffers_.emplace_back(
      clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr));
}

cl_kernel Bench::kernel(const char* name) {
  if (program_ == nullptr) {
    const char* source = kKernels;
    program_ = clCreateProgramWithSource(rig.context, 1, &source, nullptr, nullptr);
    ok(clBuildProgram(program_, 0, nullptr, "-w", nullptr, nullptr), "clBuildProgram");
    const auto query = [&](cl_program of, cl_uint what, std::size_t room, void* into,
                           std::size_t* size) {
      return clGetProgramBuildInfo(of, rig.device, what, room, into, size);
    };
    expect(text_of(query, program_, CL_PROGRAM_BUILD_OPTIONS) == "-w",
           "the build's options changed");
  }
  return kernels_.emplace_back(clCreateKernel(program_, name, nullptr));
}

cl_event Bench::user_event() { return *kept() = rig.user_event(); }

cl_event Bench::flushed(cl_command_queue queue, cl_int error) {
  ok(error, "an enqueue");
  ok(clFlush(queue), "clFlush");
  used_.insert(queue);
  return events_.back();
}

cl_event Bench::launch(cl_command_queue queue, cl_kernel its_kernel, std::size_t first,
                       std::size_t count, const Waits& waits) {
  const std::size_t group = 1;
  return flushed(queue, clEnqueueNDRangeKernel(queue, its_kernel, 1, &first, &count, &group,
                                               length_of(waits), list_of(waits), kept()));
}

cl_event Bench::add(cl_command_queue queue, cl_mem from, cl_mem to, const Waits& waits,
                    std::size_t first, std::size_t count) {
  cl_kernel made = kernel("add");
  ok(clSetKernelArg(made, 0, sizeof from, &from), "clSetKernelArg");
  ok(clSetKernelArg(made, 1, sizeof to, &to), "clSetKernelArg");
  return launch(queue, made, first, count, waits);
}

cl_event Bench::run(cl_command_queue queue, const char* name, cl_mem data, const Waits& waits,
                    std::size_t first, std::size_t count) {
  cl_kernel made = kernel(name);
  ok(clSetKernelArg(made, 0, sizeof data, &data), "clSetKernelArg");
  return launch(queue, made, first, count, waits);
}

cl_event Bench::upload(cl_command_queue queue, cl_mem to, const Waits& waits, std::size_t first,
                       std::size_t count) {
  return flushed(queue,
                 clEnqueueWriteBuffer(queue, to, CL_FALSE, 4 * first, 4 * count, &host[first],
                                      length_of(waits), list_of(waits), kept()));
}

cl_event Bench::download(cl_command_queue queue, cl_mem from, const Waits& waits, std::size_t first,
                         std::size_t count) {
  return flushed(queue,
                 clEnqueueReadBuffer(queue, from, CL_FALSE, 4 * first, 4 * count, &results[first],
                                     length_of(waits), list_of(waits), kept()));
}

cl_event Bench::marker(cl_command_queue queue, const Waits& waits) {
  return flushed(queue,
                 clEnqueueMarkerWithWaitList(queue, length_of(waits), list_of(waits), kept()));
}

void Bench::finish() {
  used_.insert({one, two});
  for (cl_command_queue queue : used_) clFinish(queue);
}

}  // namespace clpulse::doctor

// Each name is run on a bench of its own.
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace clpulse::doctor;
  const std::span names = std::span(argv, argc).subspan(1);
  Programs programs = racy_programs();
#ifdef __SANITIZE_THREAD__
  // The sanitizer would end a racy program whenever two of the driver's workers copied at once.
  if (std::ranges::any_of(names, [&](const char* name) { return programs.contains(name); }))
    setenv("POCL_MAX_PTHREAD_COUNT", "1", 1);
#endif
  programs.merge(correct_programs());
  programs.merge(other_programs());
  Rig rig(all_devices().at(0));
  for (const char* name : names) {
    Bench bench(rig);
    programs.at(name)(bench);
  }
}
