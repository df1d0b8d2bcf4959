// Compares a hit in ProgramCache with a build from source that the driver's own cache serves.
#include <fmt/format.h>

#include <CL/opencl.hpp>
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "clpulse/program_cache.hpp"

#include "statistics.hpp"

namespace {

using clpulse::bench::median;

constexpr const char* source = R"(
kernel void saxpy(float a, global const float* x, global float* y) {
  size_t i = get_global_id(0);
  y[i] += a * x[i];
})";

// Up to a usable kernel, so that work which a driver puts off is counted.
template <typename Build>
double milliseconds_to_kernel(const Build& build) {
  const auto start = std::chrono::steady_clock::now();
  const cl::Kernel kernel(build(), "saxpy");
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

int main() try {
  const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
  std::string folder = std::filesystem::temp_directory_path() / "clpulse-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot create " + folder);
  const auto from_source = [&] {
    cl::Program program(context, source);
    program.build("");
    return program;
  };
  const auto from_cache = [&] { return clpulse::ProgramCache(folder).build(context, source); };

  from_source();
  const double miss = milliseconds_to_kernel(from_cache);
  std::vector<double> builds(15);
  std::vector<double> hits(builds.size());
  for (std::size_t round = 0; round < builds.size(); ++round) {
    builds[round] = milliseconds_to_kernel(from_source);
    hits[round] = milliseconds_to_kernel(from_cache);
  }
  const bool hit = from_cache().cache_hit();
  std::filesystem::remove_all(folder);
  if (!hit) throw std::runtime_error("the cache did not serve the program");

  fmt::print("build, driver's cache warm  {:8.2f} ms\n", median(builds));
  fmt::print("ProgramCache miss (once)    {:8.2f} ms\n", miss);
  fmt::print("ProgramCache hit            {:8.2f} ms\n", median(hits));
  fmt::print("build / hit                 {:8.1f}\n", median(builds) / median(hits));
} catch (const std::exception& error) {
  std::fputs((std::string(error.what()) + "\n").c_str(), stderr);
  return 1;
}
