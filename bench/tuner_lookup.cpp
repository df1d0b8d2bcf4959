// The cost of asking a Tuner for a winner that it has in memory, beside a plain launch.

#include <fmt/format.h>
#include <CL/opencl.hpp>
#include <clpulse/tuner.hpp>

#include <unistd.h>
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <vector>

namespace {

struct Row {
  const char* name;
  std::function<void()> call;
  std::vector<double> times_ns;
};

void measure(const std::filesystem::path& folder) {
  const char* source = "kernel void bump(global int* x) { x[get_global_id(0)] += 1; }";
  const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
  const cl::CommandQueue queue(context);
  const cl::Buffer buffer(context, CL_MEM_READ_WRITE, 4 * sizeof(cl_int));
  const cl::Program program(context, source);
  program.build("");  // CLHPP's default is -cl-std=CL2.0, which some drivers refuse.
  cl::Kernel kernel(program, "bump");
  kernel.setArg(0, buffer);

  const auto launch = [&](cl_command_queue on) {
    const std::size_t global = 4;
    clEnqueueNDRangeKernel(on, kernel.get(), 1, nullptr, &global, nullptr, 0, nullptr, nullptr);
  };
  const auto setup = [&](cl_kernel built, const clpulse::Configuration&) {
    cl::Kernel(built, true).setArg(0, buffer);
    return clpulse::Launch{.global = 4};
  };
  const clpulse::TunableKernel tunable(source, "bump", clpulse::Space().work_group({1, 2}));
  const auto candidates = clpulse::Candidates("bump").add("only", {kernel}, launch);
  const clpulse::Tuner tuner(queue.getInfo<CL_QUEUE_DEVICE>(), {.cache_folder = folder});

  constexpr std::size_t shapes = 100;  // So that the look-up is not in a table of one.
  std::size_t turn = 0;
  std::vector<Row> rows{
      {"plain launch", [&] { launch(queue.get()); }},
      {"work-group size", [&] { tuner.tune(queue, kernel, {4}, {buffer}); }},
      {"kernel over a space", [&] { tuner.tune(queue, tunable, {4, 4}, setup, {buffer}); }},
      {"named candidates", [&] { tuner.tune(queue, candidates, {++turn % shapes, 4}, {buffer}); }}};

  constexpr int rounds = 31;
  constexpr int calls = 2000;
  for (int round = -1; round < rounds; ++round) {  // The first tunes.
    for (Row& row : rows) {
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < calls; ++call) row.call();
      const std::chrono::duration<double, std::nano> taken =
          std::chrono::steady_clock::now() - start;
      if (round >= 0) row.times_ns.push_back(taken.count() / calls);
      queue.finish();
    }
  }
  fmt::print("{:20}{:>12}{:>12}{:>12}\n", "ns for each call", "median", "slowest", "of a launch");
  for (Row& row : rows) {
    std::ranges::sort(row.times_ns);
    const double median = row.times_ns[rounds / 2];
    fmt::print("{:20}{:12.0f}{:12.0f}{:12.2f}\n", row.name, median, row.times_ns.back(),
               median / rows.front().times_ns[rounds / 2]);
  }
}

}  // namespace

int main() try {  // NOLINT(bugprone-exception-escape)
  std::string folder = std::filesystem::temp_directory_path() / "clpulse-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot create " + folder);
  measure(folder);
  std::filesystem::remove_all(folder);
  return 0;
} catch (const cl::BuildError& error) {
  for (const auto& [device, log] : error.getBuildLog()) std::fprintf(stderr, "%s\n", log.c_str());
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
