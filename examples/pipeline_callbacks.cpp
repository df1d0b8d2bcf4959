// A double-buffered pipeline driven by callbacks. While the device works on one slot's chunk, the
// other slot's callback takes its result and sends the next one.
#include <CL/opencl.hpp>
#include <clpulse/clpulse.hpp>
#include <future>
#include <iostream>
#include <numeric>
#include <vector>

namespace {

constexpr cl_uint kChunks = 16;
constexpr cl_uint kChunkSize = 1 << 14;

class Slot {
 public:
  explicit Slot(const cl::Program& program) : twice_(program, "twice") {}

  // Takes every second chunk from `first` on. The future holds the sum of the results.
  std::future<cl_ulong> run(cl_uint first) {
    auto result = result_.get_future();
    send(first);
    return result;
  }

 private:
  void send(cl_uint chunk) {
    constexpr std::size_t bytes = kChunkSize * sizeof(cl_uint);
    std::iota(host_.begin(), host_.end(), chunk * kChunkSize);
    cl::Event download;
    queue_.enqueueWriteBuffer(buffer_, CL_FALSE, 0, bytes, host_.data());
    twice_(cl::EnqueueArgs(queue_, kChunkSize), buffer_);
    queue_.enqueueReadBuffer(buffer_, CL_FALSE, 0, bytes, host_.data(), nullptr, &download);
    clpulse::Command(download).on_complete(
        [this, chunk](const clpulse::Completion& done) { receive(chunk, done.status); });
  }

  void receive(cl_uint chunk, cl_int status) try {
    if (status != CL_COMPLETE) throw clpulse::CommandError(status, "a chunk failed");
    sum_ = std::accumulate(host_.begin(), host_.end(), sum_);
    if (chunk + 2 < kChunks) return send(chunk + 2);
    std::promise(std::move(result_)).set_value(sum_);  // The slot may be gone after this.
  } catch (const std::exception&) {
    std::promise(std::move(result_)).set_exception(std::current_exception());
  }

  cl::CommandQueue queue_{cl::Context::getDefault()};
  cl::KernelFunctor<cl::Buffer> twice_;
  cl::Buffer buffer_{CL_MEM_READ_WRITE, kChunkSize * sizeof(cl_uint)};
  std::vector<cl_uint> host_ = std::vector<cl_uint>(kChunkSize);
  cl_ulong sum_ = 0;
  std::promise<cl_ulong> result_;
};

}  // namespace

int main() try {  // NOLINT(bugprone-exception-escape)
  const cl::Program program("kernel void twice(global uint* x) { x[get_global_id(0)] *= 2; }");
  program.build("");  // CLHPP's default is -cl-std=CL2.0, which some drivers refuse.
  Slot even(program);
  Slot odd(program);
  auto evens = even.run(0);
  auto odds = odd.run(1);
  odds.wait();
  const cl_ulong sum = evens.get() + odds.get();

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
