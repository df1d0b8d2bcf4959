#include "differential/supervise.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <numeric>
#include <sstream>
#include "differential/history.hpp"

#include "differential/failure.hpp"
#include "support/process.hpp"

namespace clpulse::differential {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Failure {
  std::string kind;
  std::optional<std::uint64_t> seed;  // None before the first program, or at exit.
  std::string output;
};

Command command_for(Command launcher, const Job& job) {
  for (std::string& word : worker_command(job)) launcher.push_back(std::move(word));
  return launcher;
}

std::string joined(const Command& command) {
  std::string line;
  for (const std::string& word : command) line += (line.empty() ? "" : " ") + word;
  return line;
}

std::optional<Failure> attempt(const Command& launcher, const Job& job) {
  // The worker times each program itself. This limit is for a hang at its start or its exit.
  const auto limit = 30s * kSlowdown + job.limit + 1s * static_cast<long>(job.count * job.repeat);
  const Captured result = test::run(command_for(launcher, job), {}, limit);
  const bool has_summary = std::ranges::count(launcher, "--summary") != 0;
  Failure failure;
  std::istringstream lines(result.err);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kSeedLine) || line == kEndLine) {
      if (!failure.kind.empty()) return failure;
      failure = {};
      if (line != kEndLine) failure.seed = std::stoull(line.substr(kSeedLine.size()));
      continue;
    }
    if (line.starts_with("clpulse:") && !(has_summary && line.starts_with("clpulse: summary of")))
      failure.kind = "message from clpulse";
    failure.output += line + '\n';
  }
  if (result.timed_out || result.status == kHang) {
    failure.kind = "hang";
  } else if (result.status == kWrongResult) {
    failure.kind = "wrong result";
  } else if (result.status > 128) {
    failure.kind = "crash with signal " + std::to_string(result.status - 128);
  } else if (result.status != 0) {
    failure.kind = "exit status " + std::to_string(result.status);
  } else if (failure.kind.empty() && !test::contains(result.err, std::string(kEndLine))) {
    failure.kind = "early exit";
  }
  return failure.kind.empty() ? std::nullopt : std::optional(failure);
}

// Holds the smallest job known to fail in the same way as the first.
class Shrinker {
 public:
  Shrinker(const Command& launcher, Job job, Failure failure, std::chrono::seconds time)
      : launcher_(launcher),
        job_(std::move(job)),
        failure_(std::move(failure)),
        deadline_(Clock::now() + time) {}

  void shrink() {
    if (!isolate_seed()) return;
    remove_steps();
    for (const Feature feature :
         {Feature::threads, Feature::out_of_order, Feature::usm, Feature::svm}) {
      Job candidate = job_;
      candidate.left_out.insert(feature);
      accept_if_failing(candidate);
    }
  }

  void print() const {
    std::cout << failure_.output;
    if (job_.count == 1) {
      Job printing = job_;
      printing.print = true;
      std::cout << "The program, from seed " << job_.first_seed << ":\n"
                << test::run(command_for(launcher_, printing)).out;
    } else {
      std::cout << "It was not narrowed down to one program.\n";
    }
    std::cout << "To replay it on the same driver:\n  " << joined(command_for(launcher_, job_))
              << '\n'
              << std::flush;
  }

 private:
  bool has_time() const { return Clock::now() < deadline_; }

  bool accept_if_failing(const Job& candidate) {
    if (!has_time()) return false;
    std::optional<Failure> failure = attempt(launcher_, candidate);
    if (!failure || failure->kind != failure_.kind) return false;
    job_ = candidate;
    failure_ = std::move(*failure);
    return true;
  }

  bool isolate_seed() {
    if (failure_.seed) job_.count = *failure_.seed - job_.first_seed + 1;
    // A message at exit names no seed.
    while (!failure_.seed && job_.count > 1) {
      Job front = job_;
      front.count /= 2;
      Job back = job_;
      back.first_seed += front.count;
      back.count -= front.count;
      if (!accept_if_failing(front) && !accept_if_failing(back)) return false;
    }
    Job alone = job_;
    alone.first_seed += alone.count - 1;
    alone.count = 1;
    if (failure_.kind == "hang") alone.limit = std::min(alone.limit, 2s * kSlowdown);
    // A race needs several runs to show.
    for (const std::uint64_t repeat : {20, 300}) {
      alone.repeat = std::max(repeat, job_.repeat);
      if (accept_if_failing(alone)) return true;
    }
    return false;
  }

  void remove_steps() {
    if (!job_.steps) {
      job_.steps.emplace(generate(job_.first_seed).steps.size());
      std::iota(job_.steps->begin(), job_.steps->end(), 0);
    }
    for (std::size_t run = job_.steps->size() / 2; run != 0 && has_time(); run /= 2) {
      // From the end, since later steps depend on earlier ones.
      for (std::size_t end = job_.steps->size(); end != 0; end -= std::min(run, end)) {
        Job candidate = job_;
        const auto last = candidate.steps->begin() + static_cast<std::ptrdiff_t>(end);
        candidate.steps->erase(last - static_cast<std::ptrdiff_t>(std::min(run, end)), last);
        accept_if_failing(candidate);
      }
    }
  }

  const Command& launcher_;
  Job job_;
  Failure failure_;
  Clock::time_point deadline_;
};

}  // namespace

bool supervise(const Command& launcher, const Job& job, std::chrono::seconds shrink_time) {
  const std::string title = launcher.empty() ? "no launcher" : joined(launcher);
  const std::optional<Failure> failure = attempt(launcher, job);
  if (!failure) {
    std::cout << "ok: " << job.count << " programs, " << title << '\n' << std::flush;
    return true;
  }
  std::cout << "FAILED: " << failure->kind
            << (failure->seed ? ", seed " + std::to_string(*failure->seed) : "") << ", " << title
            << '\n'
            << std::flush;
  Shrinker shrinker(launcher, job, *failure, shrink_time);
  shrinker.shrink();
  shrinker.print();
  return false;
}

bool supervise_races(const Command& launcher, const Job& job, std::uint64_t percent) {
  std::uint64_t races = 0;
  std::uint64_t found = 0;
  std::uint64_t ordered = 0;
  for (Job one = job; one.first_seed < job.first_seed + job.count; ++one.first_seed) {
    one.count = 1;
    const std::string said = test::run(command_for(launcher, one)).err;
    const std::size_t dropped = said.find(kDroppedLine);
    if (dropped == std::string::npos) continue;
    const bool reported =
        test::contains(said, "clpulse: race:") || test::contains(said, "clpulse: mapping:");
    if (test::contains(said, kOrderedAnywayLine)) {
      ++ordered;
      if (reported)
        std::cout << "reported all the same, seed " << one.first_seed << ": "
                  << said.substr(dropped);
      continue;
    }
    ++races;
    if (reported) {
      ++found;
    } else {
      std::cout << "missed, seed " << one.first_seed << ": " << said.substr(dropped) << std::flush;
    }
  }
  std::cout << "found " << found << " of " << races << " races; in " << ordered
            << " more runs the two commands were ordered by another way\n";
  return races != 0 && 100 * found >= percent * races;
}

bool supervise_every_option(const std::string& clpulse, const std::string& simulated, Job job,
                            std::chrono::seconds shrink_time) {
  // Not in a folder of their own, so that a printed command still works once they are removed.
  const std::string stem =
      std::filesystem::temp_directory_path() / ("differential-" + std::to_string(getpid()));
  const std::array reports{stem + "-summary.csv", stem + ".csv", stem + ".json"};
  const std::pair<Command, Expect> options[] = {
      {{}, Expect::promises},
      {{"--wait", "sleep"}, Expect::promises},
      {{"--callbacks", "driver"}, Expect::driver_callbacks},
      {{"check"}, Expect::promises_after_flush},
      {{"--hang-after", std::to_string(job.limit.count() / 2 + 1)}, Expect::promises},
      {{"--summary", "--summary-csv", reports[0], "--csv", reports[1], "--trace", reports[2]},
       Expect::promises},
  };
  bool passed = true;
  for (const auto& [words, expect] : options) {
    Command launcher;
    if (!simulated.empty()) launcher = {clpulse, "simulate", simulated, "--"};
    launcher.push_back(clpulse);
    if (words != Command{"check"}) launcher.emplace_back("run");
    launcher.insert(launcher.end(), words.begin(), words.end());
    launcher.emplace_back("--");
    job.expect = expect;
    // One shrunk program is enough to begin with, and the others have their seeds printed.
    passed = supervise(launcher, job, passed ? shrink_time : 0s) && passed;
  }
  for (const std::string& report : reports) {
    if (!std::filesystem::remove(report) && passed) {
      std::cout << "FAILED: " << report << " was not written\n";
      passed = false;
    }
  }
  return passed;
}

}  // namespace clpulse::differential
