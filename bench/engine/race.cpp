#include "engine/race.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <sstream>
#include <thread>

#include "engine/workloads.hpp"
#include "os/child.hpp"

namespace clpulse::bench {
namespace {

// Lets the last contender's threads go to sleep.
constexpr std::chrono::milliseconds kPauseBetweenTurns{2};

class Process {
 public:
  Process(Contender& contender, std::string log) : contender_(contender), log_(std::move(log)) {
    Words command = contender.launcher;
    command.insert(command.end(), {std::filesystem::read_symlink("/proc/self/exe"), "--workload"});
    command.insert(command.end(), contender.workload.begin(), contender.workload.end());
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail("no socket");
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
      posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
    }
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    const int error = posix_spawnp(&id_, command[0].c_str(), &actions, nullptr,
                                   exec_array(command).data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
    read_line();  // It is ready.
  }

  void take_turn(bool counted) {
    std::this_thread::sleep_for(kPauseBetweenTurns);
    if (send(socket_, "!", 1, MSG_NOSIGNAL) != 1) fail("it has ended");
    std::istringstream answer(read_line());
    std::string name;
    for (double value = 0; counted && answer >> name >> value;) {
      contender_.figures[name].push_back(value);
    }
    if (counted && !answer.eof()) fail(answer.str());
  }

  void finish() {
    close(socket_);
    int status = 0;
    waitpid(id_, &status, 0);
    if (status != 0) fail(fmt::format("exit status {}", shell_status(status)));
    if (log().find(contender_.evidence) == std::string::npos ||
        log().find("never loaded") != std::string::npos) {
      fail("its launcher did nothing");
    }
  }

 private:
  std::string read_line() {
    std::string line;
    std::array<char, 256> block{};
    while (!line.ends_with('\n')) {
      const ssize_t count = read(socket_, block.data(), block.size());
      if (count <= 0) fail(last_line_);
      line.append(block.data(), count);
    }
    return last_line_ = line;
  }

  std::string log() const { return (std::ostringstream() << std::ifstream(log_).rdbuf()).str(); }
  [[noreturn]] void fail(const std::string& reason) const {
    throw std::runtime_error(
        fmt::format("the workload '{}' failed: {}\n{}", contender_.workload.at(0), reason, log()));
  }

  Contender& contender_;
  std::string log_;
  std::string last_line_;
  int socket_ = -1;
  pid_t id_ = 0;
};

// Children inherit it.
class OnOneCore {
 public:
  OnOneCore() {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_getaffinity(0, sizeof before_, &before_) != 0 ||
        sched_setaffinity(0, sizeof one, &one) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot pin to one core");
    }
  }
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;
  ~OnOneCore() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

}  // namespace

void race(const std::vector<Contender*>& entrants, const Schedule& schedule,
          const std::string& folder, const std::string& baseline) {
  std::vector<Contender*> contenders = entrants;
  for (Contender* entrant : entrants) {
    const auto run = std::ranges::find(entrant->launcher, "run") - entrant->launcher.begin();
    if (baseline.empty() || run == std::ssize(entrant->launcher)) continue;
    entrant->baseline = std::make_shared<Contender>(*entrant);
    entrant->baseline->launcher.at(run - 1) = baseline;
    contenders.push_back(entrant->baseline.get());
  }
  static std::mt19937 random;
  std::optional<OnOneCore> pinned;
  if (schedule.one_core) pinned.emplace();
  for (int start = 0; start < schedule.processes; ++start) {
    std::deque<Process> processes;
    std::vector<Process*> order;
    for (Contender* contender : contenders) {
      const std::string log = fmt::format("{}/{}.log", folder, processes.size());
      order.push_back(&processes.emplace_back(*contender, log));
    }
    for (int turn = schedule.warm_up ? -1 : 0; turn < schedule.turns; ++turn) {
      std::ranges::shuffle(order, random);
      for (Process* process : order) process->take_turn(turn >= 0);
    }
    for (Process& process : processes) process.finish();
  }
}

void take_turns(const Words& workload) {
  serve_workload(workload, [](const Turn& turn) {
    for (std::string line; std::puts(line.c_str()) >= 0 && std::fflush(stdout) == 0;) {
      if (std::getchar() == EOF) return;
      line.clear();
      for (const auto& [name, value] : turn()) line += fmt::format("{} {} ", name, value);
    }
  });
}

}  // namespace clpulse::bench
