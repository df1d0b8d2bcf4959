// Generates legal OpenCL programs whose results are known, runs them, and checks them.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <utility>

#include "differential/supervise.hpp"

namespace clpulse::differential {
namespace {

constexpr const char* kUsage = R"(usage:
  differential [OPTION...] FIRST_SEED COUNT [-- LAUNCHER...]
  differential --every-option CLPULSE [--simulate DRIVER] [OPTION...] FIRST_SEED COUNT

The programs run on the first device that the environment selects, in a child process. LAUNCHER
goes before that child's command line: clpulse run --wait sleep --

  --expect WHAT     promises (the default), promises-after-flush (for check),
                    driver-callbacks (for run --callbacks driver), specification (for no layer)
  --drop-dependency PERCENT
                    takes one needed event out of a wait list in each program, and requires that
                    the launcher, clpulse check, finds that share of the races
  --limit SECONDS   after which one program counts as hung
  --shrink SECONDS  the time to spend on shrinking a failure; 60 by default
  --in-process      no child process, and so no shrinking; for a debugger
  --print           prints the programs, and does not run them
  --steps N,...     keeps only these steps
  --without NAME    leaves out a feature of features.hpp, such as threads or early-queue-release
  --repeat N        runs each program N times
)";

struct Arguments {
  Job job;
  Command launcher;
  std::string clpulse;
  std::string simulated;
  std::chrono::seconds shrink_time{60};
  bool in_process = false;
  std::uint64_t percent_found = 0;
};

std::uint64_t number(const std::string& word) {
  if (word.empty() || word.find_first_not_of("0123456789") != std::string::npos)
    throw std::invalid_argument("'" + word + "' is not a number");
  return std::stoull(word);
}

template <typename Enum, typename Names>
Enum named(const Names& names, const std::string& word) {
  const auto found = std::find(names.begin(), names.end(), word);
  if (found == names.end()) throw std::invalid_argument("nothing is named '" + word + "'");
  return static_cast<Enum>(found - names.begin());
}

Arguments parse(const Command& words) {
  Arguments arguments;
  Job& job = arguments.job;
  std::vector<std::uint64_t> numbers;
  for (auto next = words.begin(); next != words.end();) {
    const std::string& word = *next++;
    const auto value = [&] {
      if (next == words.end()) throw std::invalid_argument(word + " needs a value");
      return *next++;
    };
    if (word == "--") {
      arguments.launcher.assign(std::exchange(next, words.end()), words.end());
    } else if (word == "--every-option") {
      arguments.clpulse = value();
    } else if (word == "--simulate") {
      arguments.simulated = value();
    } else if (word == "--expect") {
      job.expect = named<Expect>(kExpectNames, value());
    } else if (word == "--drop-dependency") {
      job.drops_dependency = true;
      arguments.percent_found = number(value());
    } else if (word == "--limit") {
      job.limit = std::chrono::seconds(number(value()));
    } else if (word == "--shrink") {
      arguments.shrink_time = std::chrono::seconds(number(value()));
    } else if (word == "--in-process") {
      arguments.in_process = true;
    } else if (word == "--print") {
      job.print = true;
    } else if (word == "--steps") {
      std::istringstream list(value());
      job.steps.emplace();
      for (std::string step; std::getline(list, step, ',');) {
        if (!step.empty()) job.steps->push_back(number(step));
      }
    } else if (word == "--without") {
      job.left_out.insert(named<Feature>(kFeatureNames, value()));
    } else if (word == "--repeat") {
      job.repeat = number(value());
    } else {
      numbers.push_back(number(word));
    }
  }
  if (numbers.size() != 2 || numbers[1] == 0 || job.repeat == 0)
    throw std::invalid_argument("give a first seed, and a count of at least 1");
  if (!arguments.simulated.empty() && arguments.clpulse.empty())
    throw std::invalid_argument("--simulate needs --every-option");
  job.first_seed = numbers[0];
  job.count = numbers[1];
  return arguments;
}

bool run(const Arguments& arguments) {
  if (arguments.in_process || arguments.job.print) {
    work(arguments.job);
    return true;
  }
  // The promises are to hold with the value that users get.
  unsetenv("CLPULSE_CALLBACK_WAIT");
  if (arguments.job.drops_dependency)
    return supervise_races(arguments.launcher, arguments.job, arguments.percent_found);
  if (arguments.clpulse.empty())
    return supervise(arguments.launcher, arguments.job, arguments.shrink_time);
  return supervise_every_option(arguments.clpulse, arguments.simulated, arguments.job,
                                arguments.shrink_time);
}

}  // namespace
}  // namespace clpulse::differential

int main(int argc, char** argv) {
  using namespace clpulse::differential;
  try {
    return run(parse({argv + 1, argv + argc})) ? 0 : 1;
  } catch (const std::invalid_argument& error) {
    std::cerr << "differential: " << error.what() << '\n' << kUsage;
  } catch (const std::exception& error) {
    std::cerr << "differential: " << error.what() << '\n';
  }
  return 2;
}
