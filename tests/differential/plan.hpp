// Makes any list of steps into a legal program, and works out its results.
#pragma once

#include <optional>
#include <string>

#include "differential/features.hpp"
#include "differential/program.hpp"

namespace clpulse::differential {

/// What follows a failure is largely left to the driver, hence `either`.
enum class Outcome { completes, fails, either };

struct PlannedStep : Step {
  /// Steps that must have returned before this one begins.
  StepSet after;
  /// Queues to flush: before a command or a poll, and after a callback's registration.
  std::set<std::size_t> flushes;
  Outcome outcome = Outcome::completes;
  /// Whether later commands of its in-order queue may run first.
  bool may_be_overtaken = false;
  /// What a read or a map finds, unless a failure has left that open.
  std::optional<Words> data;
};

struct Plan {
  Expect expect = Expect::promises;
  bool checks_failed_status = true;
  std::size_t threads = 1;
  std::vector<QueueKind> queues;
  std::vector<Storage> arrays;
  std::vector<PlannedStep> steps;
  std::vector<std::optional<Words>> final_data;
  /// A step, and an event in its wait list without which the two commands would race.
  std::vector<std::pair<std::size_t, std::size_t>> needed_dependencies;
  /// The one of those that was taken away.
  std::optional<std::pair<std::size_t, std::size_t>> dropped;
};

/// Adds the dependencies and flushes that steps need, and leaves out those that cannot be made
/// legal. Steps keep their numbers.
Plan make_plan(const Program& program, const Features& features, Expect expect);

std::string describe(const Plan& plan);
std::string describe(const Plan& plan, std::size_t number);

inline Words initial_data(std::size_t array) {
  return words_from(static_cast<cl_uint>(array << 8));
}

inline std::vector<std::size_t> members(const StepSet& set) {
  std::vector<std::size_t> numbers;
  for (std::size_t i = 0; i < set.size(); ++i) {
    if (set[i]) numbers.push_back(i);
  }
  return numbers;
}

}  // namespace clpulse::differential
