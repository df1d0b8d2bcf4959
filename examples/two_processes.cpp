// A producer downloads into memory that it shares with a consumer, and an interprocess event tells
// the consumer when the data is there.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CL/opencl.hpp>
#include <algorithm>
#include <clpulse/clpulse.hpp>
#include <iostream>
#include <span>

namespace {

constexpr std::size_t kCount = 1 << 20;
constexpr cl_int kAnswer = 42;

int produce(std::span<cl_int> shared, int pipe) {
  const clpulse::Queue queue = clpulse::Queue::current();
  const cl::CommandQueue plain = queue;
  const cl::Buffer buffer(cl::Context(queue.context(), true), CL_MEM_READ_WRITE,
                          shared.size_bytes());
  plain.enqueueFillBuffer(buffer, kAnswer, 0, shared.size_bytes());
  plain.enqueueReadBuffer(buffer, CL_FALSE, 0, shared.size_bytes(), shared.data());

  // Record first: an event that was never recorded is complete.
  clpulse::Event ready({.blocking = true, .interprocess = true});
  ready.record(queue);
  const clpulse::IpcHandle handle = ready.ipc_handle();
  if (write(pipe, handle.data(), handle.size()) != std::ssize(handle)) return 1;

  int status = 1;
  wait(&status);  // The event must live until the consumer has opened it.
  return status == 0 ? 0 : 1;
}

// Waiting on the host needs no OpenCL. A queue would wait with Queue::wait_event.
int consume(std::span<const cl_int> shared, int pipe) {
  clpulse::IpcHandle handle{};
  if (read(pipe, handle.data(), handle.size()) != std::ssize(handle)) return 1;
  clpulse::Event::from_ipc_handle(handle).synchronize();  // Throws if the producer dies.
  const auto right = std::ranges::count(shared, kAnswer);
  std::cout << "the consumer found " << right << " of " << kCount << " values\n";
  return right == kCount ? 0 : 1;
}

}  // namespace

int main() try {
  void* memory = mmap(nullptr, kCount * sizeof(cl_int), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  int ends[2];
  if (memory == MAP_FAILED || pipe(ends) != 0) return 1;
  const std::span shared(static_cast<cl_int*>(memory), kCount);
  // Before the first OpenCL call, because drivers do not survive a fork.
  if (fork() != 0) return produce(shared, ends[1]);
  close(ends[1]);
  return consume(shared, ends[0]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
