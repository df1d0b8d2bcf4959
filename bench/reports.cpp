// What the reports cost on tiny kernels, pinned to one core, as ratios to a bare run.
//
// Each contender is a process that stays alive and works when it is given a turn. Turns last some
// milliseconds, so that all contenders meet the same changes in the machine's speed.
#include <CL/cl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <sstream>
#include <stdexcept>

#include "common/child.hpp"

namespace {

using Words = std::vector<std::string>;

constexpr int kBurstsInTurn = 50;
constexpr int kLaunchesInBurst = 100;
constexpr int kTurns = 6;
constexpr int kRestarts = 10;
constexpr std::string_view kUsage = "usage: clpulse-bench-reports [PATH_TO_CLILOADER]";

void require(cl_int error) {
  if (error != CL_SUCCESS) throw std::runtime_error(fmt::format("OpenCL error {}", error));
}

void read_times_and_release(cl_event event) {
  for (const cl_profiling_info name : {CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END}) {
    cl_ulong time = 0;
    require(clGetEventProfilingInfo(event, name, sizeof time, &time, nullptr));
  }
  require(clReleaseEvent(event));
}

// Answers each byte on standard input with a turn's nanoseconds for each launch. It asks for no
// events and no profiling, unless it times itself `by_hand`, which is what the driver alone costs.
void launch_tiny_kernels(bool by_hand) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  cl_int error = CL_SUCCESS;
  require(clGetPlatformIDs(1, &platform, nullptr));
  require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error);
  require(error);
  cl_command_queue queue =
      clCreateCommandQueue(context, device, by_hand ? CL_QUEUE_PROFILING_ENABLE : 0, &error);
  require(error);
  const char* source = "kernel void tiny(global int* x) { x[0] += 1; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  require(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
  cl_kernel kernel = clCreateKernel(program, "tiny", nullptr);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(cl_int), nullptr, nullptr);
  require(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

  const std::size_t one = 1;
  std::array<cl_event, kLaunchesInBurst> events{};
  for (char turn = 0; read(STDIN_FILENO, &turn, 1) == 1;) {
    const auto start = std::chrono::steady_clock::now();
    for (int burst = 0; burst < kBurstsInTurn; ++burst) {
      for (cl_event& event : events) {
        require(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr,
                                       by_hand ? &event : nullptr));
      }
      require(clFinish(queue));
      if (by_hand) std::ranges::for_each(events, read_times_and_release);
    }
    // This question makes clpulse write all that it holds, so no work is left to another's turn.
    cl_uint count = 0;
    require(clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, sizeof count, &count, nullptr));
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    const double each = time.count() / (kBurstsInTurn * kLaunchesInBurst);
    if (write(STDIN_FILENO, &each, sizeof each) != sizeof each) return;
  }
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

class Process {
 public:
  Process(Words command, const std::string& self, std::string log) : log_(std::move(log)) {
    command.insert(command.end(), {self, "--launch"});
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail();
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    const int error = posix_spawnp(&id_, command[0].c_str(), &actions, nullptr,
                                   clpulse::exec_array(command).data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
  }

  double take_turn() const {
    double time = 0;
    if (send(socket_, "!", 1, MSG_NOSIGNAL) != 1 || read(socket_, &time, sizeof time) <= 0) fail();
    return time;
  }

  void finish(const std::string& evidence) const {
    close(socket_);
    int status = 0;
    waitpid(id_, &status, 0);
    const std::string text = log();
    if (status != 0 || text.find(evidence) == std::string::npos ||
        text.find("never loaded") != std::string::npos) {
      fail();
    }
  }

 private:
  std::string log() const { return (std::ostringstream() << std::ifstream(log_).rdbuf()).str(); }
  [[noreturn]] void fail() const { throw std::runtime_error("a contender failed:\n" + log()); }

  std::string log_;
  int socket_ = -1;
  pid_t id_ = 0;
};

void race(std::vector<Contender>& contenders, const std::string& self, const std::string& folder) {
  std::vector<Process> processes;
  for (const Contender& contender : contenders) {
    const std::string log = fmt::format("{}/{}.log", folder, processes.size());
    processes.emplace_back(contender.launcher, self, log).take_turn();  // To warm up.
  }
  static std::mt19937 random;
  std::vector<std::size_t> order(contenders.size());
  std::iota(order.begin(), order.end(), 0);
  for (int turn = 0; turn < kTurns; ++turn) {
    std::ranges::shuffle(order, random);  // So that none always follows the same one.
    for (const std::size_t i : order) contenders[i].times.push_back(processes[i].take_turn());
  }
  for (std::size_t i = 0; i < contenders.size(); ++i) processes[i].finish(contenders[i].evidence);
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size()))];
}

void compare(const std::string& cliloader, const std::string& folder) {
  const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
  const std::string clpulse = self.parent_path() / "clpulse";
  std::vector<Contender> contenders{
      {"bare"},
      {"bare again"},
      {"bare, timed by hand", {"env", "CLPULSE_BENCH_BY_HAND=1"}},
      {"clpulse run", {clpulse, "run", "--"}},
      {"clpulse run --summary", {clpulse, "run", "--summary", "--"}, "tiny"},
      {"clpulse run --csv", {clpulse, "run", "--csv", folder + "/rows.csv", "--"}},
      {"clpulse run --trace", {clpulse, "run", "--trace", folder + "/trace.json", "--"}}};
  if (!cliloader.empty()) {
    contenders.push_back({"cliloader -d", {cliloader, "-d"}, "tiny"});
    contenders.push_back({"cliloader -cdt", {cliloader, "-cdt"}, "CLIntercept"});
  }
  pin_to_one_core();
  setenv("CLI_DumpDir", folder.c_str(), 1);  // Or cliloader writes to the home folder.
  for (int restart = 0; restart < kRestarts; ++restart) race(contenders, self, folder);

  fmt::print("{:<22} {:>9} {:>13}  {}\n", "", "best, us", "median ratio", "quartiles");
  for (const Contender& contender : contenders) {
    const double best = quantile(contender.times, 0);
    std::vector<double> ratios = contender.times;
    for (std::size_t i = 0; i < ratios.size(); ++i) ratios[i] /= contenders.front().times[i];
    fmt::print("{:<22} {:9.2f} {:13.2f}  {:.2f} to {:.2f}\n", contender.name, best / 1000,
               quantile(ratios, 0.5), quantile(ratios, 0.25), quantile(ratios, 0.75));
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string argument = argc > 1 ? argv[1] : "";
  if (argument == "--launch") {
    launch_tiny_kernels(std::getenv("CLPULSE_BENCH_BY_HAND") != nullptr);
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
