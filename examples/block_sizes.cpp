// Times the upload, the kernel and the download for each block size on the command line.
#include <CL/opencl.hpp>
#include <algorithm>
#include <array>
#include <charconv>
#include <clpulse/clpulse.hpp>
#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr cl_uint kCount = 1 << 20;
constexpr std::size_t kBytes = kCount * sizeof(float);
constexpr std::size_t kSamples = 5;
constexpr const char* kSource = R"(
kernel void square(global float* x, uint count) {
  size_t i = get_global_id(0);
  if (i < count) x[i] *= x[i];
})";

// The milliseconds of the three steps.
std::array<double, 3> run_once(const cl::Kernel& kernel, const cl::Buffer& buffer,
                               std::size_t block) {
  static const std::vector<float> input(kCount, 3);
  std::vector<float> output(kCount);
  const cl::CommandQueue queue = clpulse::Queue::current();
  const auto mark = [] {
    return clpulse::Queue::current().record_event(clpulse::Event({.enable_timing = true}));
  };

  const clpulse::Event start = mark();
  queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, kBytes, input.data());
  const clpulse::Event uploaded = mark();
  queue.enqueueNDRangeKernel(kernel, cl::NullRange, (kCount + block - 1) / block * block, block);
  const clpulse::Event computed = mark();
  queue.enqueueReadBuffer(buffer, CL_FALSE, 0, kBytes, output.data());
  const clpulse::Event downloaded = mark();

  downloaded.synchronize();
  if (std::ranges::count(output, 9.0F) != kCount) throw std::runtime_error("wrong results");
  return {start.elapsed_time(uploaded), uploaded.elapsed_time(computed),
          computed.elapsed_time(downloaded)};
}

void report(const cl::Kernel& kernel, const cl::Buffer& buffer, std::size_t block) try {
  run_once(kernel, buffer, block);  // Not counted: a driver may compile for each new block size.
  std::array<std::array<double, 3>, kSamples> samples{};
  for (auto& sample : samples) sample = run_once(kernel, buffer, block);
  std::printf("%8zu", block);
  for (std::size_t step = 0; step < 3; ++step) {
    std::ranges::sort(samples, {}, [&](const auto& sample) { return sample[step]; });
    std::printf(" %11.3f", samples[kSamples / 2][step]);
  }
  std::printf("\n");
} catch (const cl::Error& error) {
  std::printf("%8zu rejected: %s\n", block, clpulse::Error(error.err(), error.what()).what());
}

std::size_t parse_block(const std::string& word) {
  std::size_t block = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, block).ptr == end && block != 0) return block;
  throw std::runtime_error("not a block size: " + word);
}

}  // namespace

int main(int argc, char** argv) try {  // NOLINT(bugprone-exception-escape)
  std::vector<std::size_t> blocks;
  for (int i = 1; i < argc; ++i) blocks.push_back(parse_block(argv[i]));
  if (blocks.empty()) blocks = {16, 64, 256, 1024};

  const cl::Context context(clpulse::Queue::current().context(), true);
  const cl::Buffer buffer(context, CL_MEM_READ_WRITE, kBytes);
  const cl::Program program(context, kSource);
  program.build("");  // CLHPP's default is -cl-std=CL2.0, which some drivers refuse.
  cl::Kernel kernel(program, "square");
  kernel.setArg(0, buffer);
  kernel.setArg(1, kCount);

  std::printf("%8s %11s %11s %11s\n", "block", "upload ms", "kernel ms", "download ms");
  for (const std::size_t block : blocks) report(kernel, buffer, block);
  clpulse::Queue::current().synchronize();  // A rejected size leaves its upload behind.
} catch (const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog()) std::fprintf(stderr, "%s\n", log.c_str());
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
