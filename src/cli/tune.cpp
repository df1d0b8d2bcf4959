#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>

#include "cli/subcommands.hpp"
#include "cli/supervisor.hpp"
#include "cli/trial_monitor.hpp"
#include "os/job.hpp"
#include "os/message.hpp"
#include "os/process_view.hpp"
#include "os/variables.hpp"
#include "tune/trial_protocol.hpp"

namespace clpulse::cli {
namespace {

constexpr int kMostStartsWithoutProgress = 10;
// After a crash, the time for a script around the program to end with the program's status.
constexpr int kPollsBeforeEndingScript = 10;

struct TuneCommandOptions {
  std::optional<Duration> trial_limit;
  std::string part;
};

void kill_with_descendants(pid_t root) {
  std::multimap<pid_t, pid_t> children;
  kill(root, SIGSTOP);  // So that a script starts nothing more.
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", unreadable)) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") == std::string::npos)
      children.emplace(ProcessView(name).parent(), std::stoi(name));
  }
  std::vector<pid_t> found{root};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
    children.erase(first, last);
  }
  for (const pid_t process : found) kill(process, SIGKILL);
}

// A shell tells of its command's signal by its own status.
int signal_of(int wait_status) {
  if (WIFSIGNALED(wait_status)) return WTERMSIG(wait_status);
  const int above = WEXITSTATUS(wait_status) - 128;
  return above > 0 && above < SIGRTMIN ? above : 0;
}

class TuningRun {
 public:
  TuningRun(const TuneCommandOptions& options, const Command& command)
      : command_(command), monitor_(options.trial_limit) {
    setenv(tune::protocol::kSocketVariable, monitor_.socket_name().c_str(), 1);
  }

  int run() {
    for (int fruitless = 0; fruitless < kMostStartsWithoutProgress;) {
      start();
      const std::optional<TrialMonitor::Incident>& incident = monitor_.incident();
      if (!incident || !is_trials_fault(*incident)) return finish();
      blame(*incident);
      fruitless = monitor_.end_start() ? 0 : fruitless + 1;
    }
    say(fmt::format(
        "giving up: {} starts in a row hung or crashed in a trial, and no new configuration "
        "worked. "
        "Look for a fault that they share, as in the arguments, or raise --trial-seconds",
        kMostStartsWithoutProgress));
    return EXIT_FAILURE;
  }

 private:
  void start() {
    killed_ = false;
    int polls_since_crash = 0;
    ending_ = supervise_and_poll(command_, [&](pid_t child) {
      child_ = child;
      monitor_.poll();
      const std::optional<TrialMonitor::Incident>& incident = monitor_.incident();
      if (!incident || killed_) return;
      killed_ = incident->overran || ++polls_since_crash > kPollsBeforeEndingScript;
      if (killed_) kill_with_descendants(child);
    });
    monitor_.poll();
  }

  bool is_trials_fault(const TrialMonitor::Incident& incident) const {
    if (ending_.interrupted) return false;
    if (killed_) return true;
    // Another thread may end a program that is tuning.
    const bool chose_to_end = incident.process == child_ && ending_.wait_status == 0;
    return !incident.overran && !chose_to_end && !asks_to_end(signal_of(ending_.wait_status));
  }

  std::string reason_for(const TrialMonitor::Incident& incident) const {
    if (incident.overran) {
      return fmt::format("did not end within {:.4g} s",
                         std::chrono::duration<double>(monitor_.limit()).count());
    }
    const int signal = killed_ ? 0 : signal_of(ending_.wait_status);
    return signal == 0 ? "ended the program"
                       : fmt::format("crashed the program ({})", strsignal(signal));
  }

  void blame(const TrialMonitor::Incident& incident) {
    const std::string reason = reason_for(incident);
    for (const TrialMonitor::Step& step : incident.steps) {
      if (incident.steps.size() > 1 && !monitor_.suspect(step)) {
        say(fmt::format("tuning {} may have {}; trying it again", step.description, reason));
      } else {
        say(fmt::format("tuning {} {}; starting again without it", step.description, reason));
        monitor_.fail(step, reason);
      }
    }
  }

  int finish() const {
    if (ending_.wait_status == 0 && !monitor_.has_seen_a_tuning())
      say("the program tuned nothing: its winners are stored already, or it has no clpulse::Tuner");
    return pass_on(ending_);
  }

  const Command& command_;
  TrialMonitor monitor_;
  Ending ending_;
  pid_t child_ = 0;
  bool killed_ = false;
};

std::string part_from_job() try {
  const os::Place place = os::place_in_job();
  return fmt::format("{}/{}", place.index + 1, place.count);
} catch (const std::runtime_error& error) {
  throw std::runtime_error(
      fmt::format("cannot tell this process's part of the space: {}. Give --part", error.what()));
}

}  // namespace

void add_tune(CLI::App& app, const Command& command, int& status) {
  auto options = std::make_shared<TuneCommandOptions>();
  CLI::App& subcommand = *app.add_subcommand(
      "tune", "Run a program that tunes, and start it again if a trial hangs or crashes");
  const auto accept_limit = [options](const std::string& value) {
    options->trial_limit = parse_seconds(value, false);
    if (options->trial_limit) return;
    throw CLI::ValidationError("--trial-seconds",
                               "'" + value + "' is not a positive number of seconds, up to a year");
  };
  subcommand
      .add_option_function<std::string>(
          "--trial-seconds", accept_limit,
          "The limit for one build or run. By default 30, or 10 times the longest so far")
      ->type_name("SECONDS");
  subcommand
      .add_option(
          "--part", options->part,
          "Try only part K of N of the configurations. By default that of the MPI or Slurm rank")
      ->type_name("K/N")
      ->check([](const std::string& value) {
        return tune::protocol::parse_part(value)
                   ? std::string()
                   : "'" + value + "' is not a part such as 2/4, of up to a million";
      });
  require_command(subcommand, command);
  subcommand.final_callback([options, &command, &status] {
    const std::string part = options->part.empty() ? part_from_job() : options->part;
    setenv(tune::protocol::kPartVariable, part.c_str(), 1);
    status = TuningRun(*options, command).run();
  });
}

}  // namespace clpulse::cli
