// What the reports cost on tiny kernels, pinned to one core, as ratios to a bare run.
#include <CL/cl.h>
#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "common/child.hpp"

namespace {

using Words = std::vector<std::string>;

constexpr int kBursts = 200;
constexpr int kLaunchesInBurst = 100;
constexpr int kRounds = 9;
constexpr std::string_view kUsage = "usage: clpulse-bench-reports [PATH_TO_CLILOADER]";

void require(cl_int error) {
  if (error != CL_SUCCESS) throw std::runtime_error(fmt::format("OpenCL error {}", error));
}

// Prints the nanoseconds for each launch. The program asks for no events and no profiling. The time
// runs to the queue's release, by which the reports have been written.
void launch_tiny_kernels() {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_int error = CL_SUCCESS;
  require(clGetPlatformIDs(1, &platform, nullptr));
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
  require(error);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
  require(error);
  const char* source = "kernel void tiny(global int* x) { x[0] += 1; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  require(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "tiny", nullptr);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_int), nullptr, nullptr);
  require(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

  const auto run_bursts = [&](int count) {
    const std::size_t one = 1;
    for (int burst = 0; burst < count; ++burst) {
      for (int launch = 0; launch < kLaunchesInBurst; ++launch) {
        require(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr));
      }
      require(clFinish(queue));
    }
  };
  run_bursts(10);
  const auto start = std::chrono::steady_clock::now();
  run_bursts(kBursts);
  require(clReleaseCommandQueue(queue));
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  fmt::print("{}\n", time.count() / (kBursts * kLaunchesInBurst));
}

void pin_to_one_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  if (sched_setaffinity(0, sizeof cores, &cores) != 0) throw std::runtime_error("cannot pin");
}

struct Contender {
  std::string name;
  Words launcher;
  /// Text that shows on standard error that it did its work.
  std::string evidence;
  std::vector<double> times;
};

void measure(Contender& contender, const std::string& self, const std::string& folder) {
  Words command = contender.launcher;
  command.insert(command.end(), {self, "--launch"});
  const clpulse::Captured result =
      clpulse::run_captured(command, {"CLI_DumpDir=" + folder}, std::chrono::seconds(120));
  if (result.status != 0 || result.err.find(contender.evidence) == std::string::npos ||
      result.err.find("never loaded") != std::string::npos) {
    throw std::runtime_error(contender.name + " failed: " + result.err);
  }
  contender.times.push_back(std::stod(result.out));
}

void compare(const std::string& cliloader, const std::string& folder) {
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  const std::string clpulse = self.parent_path() / "clpulse";
  std::vector<Contender> contenders{
      {"bare"},
      {"clpulse run", {clpulse, "run", "--"}},
      {"clpulse run --summary", {clpulse, "run", "--summary", "--"}, "tiny"},
      {"clpulse run --csv", {clpulse, "run", "--csv", folder + "/rows.csv", "--"}},
      {"clpulse run --trace", {clpulse, "run", "--trace", folder + "/trace.json", "--"}}};
  if (!cliloader.empty()) {
    contenders.push_back({"cliloader -d", {cliloader, "-d"}, "tiny"});
    contenders.push_back({"cliloader -cdt", {cliloader, "-cdt"}, "CLIntercept"});
  }
  pin_to_one_core();
  for (int round = 0; round < kRounds; ++round) {
    for (Contender& contender : contenders) measure(contender, self, folder);
  }

  fmt::print("{:<22} {:>9} {:>7} {:>11} {:>7}\n", "", "best, us", "ratio", "median, us", "ratio");
  for (Contender& contender : contenders) {
    std::ranges::sort(contender.times);
    const std::vector<double>& times = contender.times;
    const std::vector<double>& bare = contenders.front().times;
    fmt::print("{:<22} {:9.2f} {:7.2f} {:11.2f} {:7.2f}\n", contender.name, times[0] / 1000,
               times[0] / bare[0], times[kRounds / 2] / 1000,
               times[kRounds / 2] / bare[kRounds / 2]);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string argument = argc > 1 ? argv[1] : "";
  if (argument == "--launch") {
    launch_tiny_kernels();
    return 0;
  }
  if (argc > 2 || argument.starts_with('-')) throw std::runtime_error(std::string(kUsage));
  std::string folder = std::filesystem::temp_directory_path() / "clpulse-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot create " + folder);
  try {
    compare(argument, folder);
  } catch (...) {
    std::filesystem::remove_all(folder);
    throw;
  }
  std::filesystem::remove_all(folder);
} catch (const std::exception& error) {
  std::fputs((std::string(error.what()) + "\n").c_str(), stderr);
  return 1;
}
