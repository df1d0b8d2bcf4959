// Heat spreads along a rod in many short steps. The program waits after each of them, which the
// summary's advice points out. With `fixed` it waits once.
//
//   clpulse run --summary --csv before.csv -- clpulse-example-heat
//   clpulse run --summary --csv after.csv -- clpulse-example-heat fixed
//   clpulse compare before.csv after.csv

#include <CL/opencl.hpp>
#include <array>
#include <iostream>
#include <string_view>

#include "clpulse/named_range.hpp"

constexpr const char* kSource = R"(
kernel void spread(global const float* from, global float* to) {
  const size_t i = get_global_id(0) + 1;
  to[i] = from[i] + 0.25f * (from[i - 1] - 2 * from[i] + from[i + 1]);
})";

int main(int argc, char** argv) try {  // NOLINT(bugprone-exception-escape)
  const bool fixed = argc > 1 && std::string_view(argv[1]) == "fixed";
  constexpr std::size_t kPoints = 4096;
  constexpr std::size_t kSteps = 20'000;
  const cl::Program program(kSource);
  program.build("");
  cl::Kernel spread(program, "spread");
  const cl::CommandQueue queue(cl::Context::getDefault());
  std::vector<float> rod(kPoints + 2);
  rod.front() = 100;
  const std::size_t bytes = rod.size() * sizeof(float);
  const std::array buffers{cl::Buffer(CL_MEM_COPY_HOST_PTR, bytes, rod.data()),
                           cl::Buffer(CL_MEM_COPY_HOST_PTR, bytes, rod.data())};

  const clpulse::NamedRange solving("solve");
  for (std::size_t step = 0; step < kSteps; ++step) {
    spread.setArg(0, buffers[step % 2]);
    spread.setArg(1, buffers[(step + 1) % 2]);
    queue.enqueueNDRangeKernel(spread, cl::NullRange, kPoints);
    if (!fixed) queue.finish();
  }
  queue.enqueueReadBuffer(buffers[kSteps % 2], CL_TRUE, 0, bytes, rod.data());
  std::cout << "point 100 is at " << rod[100] << " degrees\n";
} catch (const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog()) std::cerr << log << '\n';
  return 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
