#include "tune/race.hpp"

#include <algorithm>
#include <limits>
#include <ranges>
#include <tuple>

namespace clpulse::tune {
namespace {

constexpr std::size_t fewest_rounds = 3;  // The median of three survives one disturbed sample.

struct Runner {
  enum class State { running, dropped, failed };
  std::size_t point;
  State state = State::running;
  std::vector<Reading> readings;
  double time = 0;
  double best = std::numeric_limits<double>::infinity();  ///< By the device's word.
  std::string failure;
};

double shortest_on_host(const Runner& runner) {
  return std::ranges::min(runner.readings, {}, &Reading::host_ms).host_ms;
}

// A host's reading is often long by chance, so only the shortest of them can refute the device's.
bool is_refuted(const Runner& runner, double overhead_ms) {
  constexpr double wake_up_ms = 0.05;
  constexpr double clocks_agree = 0.85;
  const double on_host = shortest_on_host(runner);
  const auto is_false = [&](const Reading& reading) {
    return bounded_time(reading) < clocks_agree * (on_host - 3 * overhead_ms - wake_up_ms);
  };
  return std::ranges::any_of(runner.readings, is_false);
}

double median_on_device(const Runner& runner) {
  std::vector<double> times(runner.readings.size());
  std::ranges::transform(runner.readings, times.begin(), bounded_time);
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

// All by one clock, since the host's includes a launch's delay and the device's does not.
void update_times(std::vector<Runner>& runners, double overhead_ms) {
  auto running = runners | std::views::filter([](const Runner& runner) {
                   return runner.state == Runner::State::running;
                 });
  const bool by_host = std::ranges::any_of(
      running, [&](const Runner& runner) { return is_refuted(runner, overhead_ms); });
  for (Runner& runner : running) {
    runner.time = by_host ? std::max(shortest_on_host(runner) - overhead_ms, runner.best)
                          : median_on_device(runner);
  }
}

void take_sample(Bench& bench, Runner& runner) try {
  runner.readings.push_back(bench.sample(runner.point));
  runner.best = std::min(runner.best, bounded_time(runner.readings.back()));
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
    if (runner.state == Runner::State::running) lead = std::min(lead, runner.time);
  }
  for (Runner& runner : runners) {
    if (runner.state != Runner::State::running) continue;
    if (runner.best > lead * margin_after(rounds)) runner.state = Runner::State::dropped;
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
    update_times(runners, bench.overhead_ms());
    const std::size_t left = drop_losers(runners, round);
    if (round >= fewest_rounds && (left <= 1 || (deadline && bench.seconds() >= *deadline))) break;
  }

  // The point breaks ties, so that equal times give the same order everywhere.
  std::ranges::sort(runners, {}, [](const Runner& runner) {
    const bool failed = runner.state == Runner::State::failed;
    return std::tuple(runner.state, failed ? 0 : runner.time, runner.point);
  });
  std::vector<Outcome> outcomes;
  for (Runner& runner : runners) {
    Outcome& outcome = outcomes.emplace_back(Outcome{runner.point, {}, std::move(runner.failure)});
    if (runner.state != Runner::State::failed) outcome.time_ms = runner.time;
  }
  return outcomes;
}

}  // namespace clpulse::tune
