// Runs one scenario in a process of its own, for the doctor and the tests.
#pragma once

#include <chrono>
#include <csignal>
#include <cstring>
#include <string>
#include <vector>

#include "doctor/catalog.hpp"
#include "os/child.hpp"

namespace clpulse::doctor {

enum class Result { pass, fail, hang, crash, not_applicable };

struct Trial {
  Result result = Result::pass;
  std::string detail;
  std::string messages;  ///< Its standard error.

  bool failed() const { return result != Result::pass && result != Result::not_applicable; }
};

/// `command` starts clpulse-probe. `patience` is how long it waits for what should happen.
inline Trial run_trial(std::vector<std::string> command,
                       const std::vector<std::string>& environment, const Scenario& scenario,
                       std::size_t device, std::chrono::seconds patience) {
  constexpr std::chrono::seconds kForStartingUp{60};
  command.insert(command.end(), {std::string(scenario.name), std::to_string(device),
                                 std::to_string(patience.count())});
  const Captured run = run_captured(command, environment, patience + kForStartingUp);
  const std::string said = run.out.substr(0, run.out.find('\n'));
  if (run.timed_out || run.status == 128 + SIGALRM)
    return {Result::hang, "a call never returned", run.err};
  if (run.status > 128) return {Result::crash, strsignal(run.status - 128), run.err};
  if (run.status == kNotApplicable) return {Result::not_applicable, said, run.err};
  if (run.status == 0) return {Result::pass, "", run.err};
  return {Result::fail, said.empty() ? "exit status " + std::to_string(run.status) : said, run.err};
}

}  // namespace clpulse::doctor
