#include "tune/race.hpp"

#include <algorithm>
#include <limits>
#include <tuple>

namespace clpulse::tune {
namespace {

constexpr std::size_t fewest_rounds = 3;  // The median of three survives one disturbed sample.

struct Runner {
  enum class State { running, dropped, failed };
  std::size_t point;
  State state = State::running;
  std::vector<double> samples;  ///< Sorted.
  std::string failure;

  double median() const {
    return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
  }
};

void take_sample(Bench& bench, Runner& runner) try {
  const double time = bench.sample(runner.point);
  runner.samples.insert(std::ranges::upper_bound(runner.samples, time), time);
} catch (const Rejected& rejected) {
  runner.state = Runner::State::failed;
  runner.failure = rejected.what();
}

/// How far a point's best sample may lie behind the leader's median. Noise only ever adds time,
/// and the more samples there are, the less likely it is to have touched them all.
double margin_after(std::size_t rounds) {
  if (rounds < 2) return std::numeric_limits<double>::infinity();
  if (rounds < fewest_rounds) return 3;
  return rounds < 7 ? 1.5 : 1.1;
}

/// Returns how many are still running.
std::size_t drop_losers(std::vector<Runner>& runners, std::size_t rounds) {
  double lead = std::numeric_limits<double>::infinity();
  for (const Runner& runner : runners) {
    if (runner.state == Runner::State::running) lead = std::min(lead, runner.median());
  }
  for (Runner& runner : runners) {
    if (runner.state != Runner::State::running) continue;
    if (runner.samples.front() > lead * margin_after(rounds)) runner.state = Runner::State::dropped;
  }
  return std::ranges::count(runners, Runner::State::running, &Runner::state);
}

}  // namespace

std::vector<Outcome> race(Bench& bench, std::span<const std::size_t> points, std::size_t rounds,
                          std::optional<double> deadline) {
  std::vector<Runner> runners;
  for (const std::size_t point : points) runners.push_back({point});
  for (std::size_t round = 1; round <= rounds; ++round) {
    for (Runner& runner : runners) {
      if (runner.state == Runner::State::running) take_sample(bench, runner);
    }
    const std::size_t left = drop_losers(runners, round);
    if (round >= fewest_rounds && (left <= 1 || (deadline && bench.seconds() >= *deadline))) break;
  }

  // The point breaks ties, so that equal times give the same order everywhere.
  std::ranges::sort(runners, {}, [](const Runner& runner) {
    const bool failed = runner.state == Runner::State::failed;
    return std::tuple(runner.state, failed ? 0 : runner.median(), runner.point);
  });
  std::vector<Outcome> outcomes;
  for (Runner& runner : runners) {
    Outcome& outcome = outcomes.emplace_back(Outcome{runner.point, {}, std::move(runner.failure)});
    if (runner.state != Runner::State::failed) outcome.time_ms = runner.median();
  }
  return outcomes;
}

}  // namespace clpulse::tune
