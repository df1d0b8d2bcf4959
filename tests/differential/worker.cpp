#include "differential/worker.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <iostream>

#include "differential/execute.hpp"

namespace clpulse::differential {
namespace {

Program program_for(const Job& job, std::uint64_t seed) {
  Program program = generate(seed);
  for (std::size_t number = 0; job.steps && number < program.steps.size(); ++number) {
    if (std::ranges::count(*job.steps, number) == 0) program.steps[number] = {};
  }
  return program;
}

void drop_a_dependency(Plan& plan, std::uint64_t seed) {
  if (plan.needed_dependencies.empty()) return;
  const auto [step, event] = plan.needed_dependencies[seed % plan.needed_dependencies.size()];
  std::erase(plan.steps[step].events, event);
  plan.dropped.emplace(step, event);
  std::cerr << std::string(kDroppedLine) + "\n  " + describe(plan, event) + "\n  " +
                   describe(plan, step) + '\n';
}

}  // namespace

std::vector<std::string> worker_command(const Job& job) {
  std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe"), "--in-process",
                                 "--expect", kExpectNames.at(static_cast<std::size_t>(job.expect))};
  const auto add = [&](const char* option, const std::string& value) {
    words.insert(words.end(), {option, value});
  };
  if (job.steps) {
    std::string list;
    for (const std::size_t step : *job.steps) list += std::to_string(step) + ',';
    add("--steps", list.empty() ? "," : list.substr(0, list.size() - 1));
  }
  for (const Feature feature : job.left_out)
    add("--without", kFeatureNames.at(static_cast<std::size_t>(feature)));
  if (job.repeat != 1) add("--repeat", std::to_string(job.repeat));
  if (job.limit != Job().limit) add("--limit", std::to_string(job.limit.count()));
  if (job.drops_dependency) words.insert(words.end(), {"--drop-dependency", "0"});
  if (job.print) words.emplace_back("--print");
  words.insert(words.end(), {std::to_string(job.first_seed), std::to_string(job.count)});
  return words;
}

void work(const Job& job) {
  const Device device;
  Features features = usable_features(device.offered, device.description, job.expect);
  for (const Feature feature : job.left_out) features.erase(feature);
  if (job.print) std::cout << "  " << device.description << '\n';
  std::deque<std::shared_ptr<void>> recent;
  for (std::uint64_t seed = job.first_seed; seed - job.first_seed < job.count; ++seed) {
    Plan plan = make_plan(program_for(job, seed), features, job.expect);
    if (job.drops_dependency) drop_a_dependency(plan, seed);
    if (job.print) {
      std::cout << describe(plan);
      continue;
    }
    std::cerr << std::string(kSeedLine) + std::to_string(seed) + '\n';
    for (std::uint64_t run = 0; run < job.repeat; ++run) {
      recent.push_back(execute(device, plan, job.limit));
      if (recent.size() > 32) recent.pop_front();
    }
  }
  if (!job.print) std::cerr << std::string(kEndLine) + '\n';
}

}  // namespace clpulse::differential
