// A double-buffered pipeline as two coroutines. While one waits for its chunk, the other runs.
#include <CL/opencl.hpp>
#include <clpulse/clpulse.hpp>
#include <coroutine>
#include <future>
#include <iostream>
#include <numeric>
#include <vector>

namespace {

constexpr cl_uint kChunks = 16;
constexpr cl_uint kChunkSize = 1 << 14;

// The least that a coroutine needs. A Command can be awaited in any library's task type.
struct Task {
  struct promise_type {
    std::promise<cl_ulong> promise;
    Task get_return_object() { return {promise.get_future()}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(cl_ulong value) { promise.set_value(value); }
    void unhandled_exception() { promise.set_exception(std::current_exception()); }
  };
  std::future<cl_ulong> result;
};

// Takes every second chunk from `first` on, and returns the sum of the results.
Task run_slot(cl::Kernel kernel, cl_uint first) {
  constexpr std::size_t bytes = kChunkSize * sizeof(cl_uint);
  cl::CommandQueue queue(cl::Context::getDefault());
  cl::KernelFunctor<cl::Buffer> twice(std::move(kernel));
  const cl::Buffer buffer(CL_MEM_READ_WRITE, bytes);
  std::vector<cl_uint> host(kChunkSize);
  cl_ulong sum = 0;
  for (cl_uint chunk = first; chunk < kChunks; chunk += 2) {
    std::iota(host.begin(), host.end(), chunk * kChunkSize);
    cl::Event download;
    queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, bytes, host.data());
    twice(cl::EnqueueArgs(queue, kChunkSize), buffer);
    queue.enqueueReadBuffer(buffer, CL_FALSE, 0, bytes, host.data(), nullptr, &download);
    co_await clpulse::Command(download);  // Throws if the command failed.
    sum = std::accumulate(host.begin(), host.end(), sum);
  }
  co_return sum;
}

}  // namespace

int main() try {  // NOLINT(bugprone-exception-escape)
  const cl::Program program("kernel void twice(global uint* x) { x[get_global_id(0)] *= 2; }");
  program.build("");  // CLHPP's default is -cl-std=CL2.0, which some drivers refuse.
  Task even = run_slot(cl::Kernel(program, "twice"), 0);
  Task odd = run_slot(cl::Kernel(program, "twice"), 1);
  const cl_ulong sum = even.result.get() + odd.result.get();

  constexpr cl_ulong count = cl_ulong{kChunks} * kChunkSize;
  std::cout << kChunks << " chunks, sum " << sum << '\n';
  return sum == count * (count - 1) ? 0 : 1;
} catch (const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog()) std::cerr << log << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
