#include "tune/contest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "tune/search.hpp"

namespace clpulse::tune {
namespace {

constexpr std::size_t default_tries = 200;
constexpr std::size_t heat_rounds = 5;
constexpr std::size_t final_rounds = 15;
constexpr std::size_t most_finalists = 5;

Budget budget_of(const Contest& contest) {
  const auto& options = contest.options;
  const std::size_t all = contest.points.grid().size();
  const std::size_t tries = options.max_tries.value_or(options.max_seconds ? all : default_tries);
  return {std::min(tries, all), options.max_seconds};
}

class ContestRun {
 public:
  ContestRun(const Contest& contest, Bench& bench, Journal& journal)
      : contest_(contest), bench_(bench), journal_(journal), budget_(budget_of(contest)) {}

  std::size_t hold() {
    journal_.open();
    run_heats();
    const bool won = run_final();
    if (won) journal_.record_winner(leader_.point, contest_.description);
    const std::string reasons = won ? "" : list_failures();
    if (!won) journal_.erase();
    report_progress(true);
    if (!won) throw Error(CL_INVALID_OPERATION, reasons);
    return ran_.size();
  }

 private:
  void run_heats() {
    Search search(contest_.points.grid(), budget_, contest_.options.seed);
    std::optional<std::size_t> baseline = contest_.baseline;
    for (const Outcome& outcome : journal_.ranking()) {
      search.report(outcome.point, outcome.time_ms);
      if (outcome.point == baseline) baseline.reset();
    }
    if (journal_.size() < budget_.tries) {
      for (const std::size_t point : prepare_fastest(1)) leader_ = journal_.at(point);
    }
    while (const auto point = baseline ? std::exchange(baseline, {}) : search.next()) {
      journal_.announce(*point);
      search.report(*point, prepare(*point) ? challenge(*point) : std::nullopt);
      report_progress(false);
      if (budget_.seconds && bench_.seconds() >= *budget_.seconds) break;
    }
  }

  std::optional<double> challenge(std::size_t point) {
    std::vector<std::size_t> pair{point};
    if (leader_.time_ms) pair.push_back(leader_.point);
    const std::vector<Outcome> placed = race(bench_, pair, heat_rounds, budget_.seconds);
    std::optional<double> time;
    for (const Outcome& outcome : placed) {
      if (outcome.point == point) time = outcome.time_ms;
      if (outcome.point == point || !outcome.time_ms) journal_.record(outcome);
    }
    leader_ = placed.front();
    return time;
  }

  /// Samples afresh, because the fastest of many short heats is partly the luckiest.
  bool run_final() {
    for (;;) {
      std::vector<std::size_t> finalists = prepare_fastest(most_finalists);
      // The leader beat its rivals side by side, even if the device was slow at the time.
      if (leader_.time_ms && std::ranges::count(finalists, leader_.point) == 0 &&
          journal_.at(leader_.point).time_ms && prepare(leader_.point)) {
        finalists.push_back(leader_.point);
      }
      leader_ = {};
      if (finalists.empty()) return false;
      const std::vector<Outcome> placed = race(bench_, finalists, final_rounds, budget_.seconds);
      for (const Outcome& outcome : placed) journal_.record(outcome);
      // After a failure the others' places mean little: it may have been what put them out.
      if (!placed.back().time_ms) continue;
      leader_ = placed.front();
      return true;
    }
  }

  /// Up to `count` of the fastest that still work, but none that is far behind.
  std::vector<std::size_t> prepare_fastest(std::size_t count) {
    constexpr double far_behind = 2;
    std::vector<std::size_t> points;
    std::optional<double> cutoff;
    for (const auto& [point, time, failure] : journal_.ranking()) {
      if (!time || points.size() == count || *time > cutoff.value_or(*time)) break;
      if (!prepare(point)) continue;
      points.push_back(point);
      cutoff = cutoff.value_or(*time * far_behind);
    }
    return points;
  }

  bool prepare(std::size_t point) try {
    ran_.insert(point);
    bench_.prepare(point);
    return true;
  } catch (const Rejected& rejected) {
    journal_.record({point, {}, rejected.what()});
    return false;
  }

  void report_progress(bool finished) const {
    if (!contest_.options.progress) return;
    const std::size_t tried = journal_.size();
    TuneProgress progress{.name = contest_.description.name,
                          .tried = tried,
                          .total = std::max(tried, budget_.tries),
                          .seconds = bench_.seconds(),
                          .finished = finished};
    const double of_tries = static_cast<double>(tried) / static_cast<double>(progress.total);
    const double of_time = budget_.seconds ? progress.seconds / *budget_.seconds : 0;
    progress.fraction = finished ? 1 : std::min(1.0, std::max(of_tries, of_time));
    if (leader_.time_ms) {
      progress.best = contest_.points.name(leader_.point);
      progress.best_ms = *leader_.time_ms;
    }
    contest_.options.progress(progress);
  }

  /// Each reason once, with the first point that gave it.
  std::string list_failures() const {
    constexpr std::size_t most_listed = 20;
    const std::vector<Outcome> failures = journal_.ranking();
    std::map<std::string_view, std::size_t> counts;
    for (const Outcome& outcome : failures) ++counts[outcome.failure];
    std::string text =
        fmt::format("could not tune {}: none of the {} tried, out of {}, works",
                    contest_.description.name, failures.size(), contest_.points.grid().size());
    std::size_t listed = 0;
    for (const Outcome& outcome : failures) {
      const std::size_t count = std::exchange(counts[outcome.failure], 0);
      if (count == 0 || ++listed > most_listed) continue;
      const std::string others = count > 1 ? fmt::format(" and {} more", count - 1) : "";
      text +=
          fmt::format("\n  {}{}: {}", contest_.points.name(outcome.point), others, outcome.failure);
    }
    if (listed > most_listed) text += fmt::format("\n  and {} more reasons", listed - most_listed);
    return text + '\n';
  }

  const Contest& contest_;
  Bench& bench_;
  Journal& journal_;
  Budget budget_;
  Outcome leader_{};  ///< It has no time while there is none.
  std::set<std::size_t> ran_;
};

}  // namespace

std::size_t hold(const Contest& contest, Bench& bench, Journal& journal) {
  return ContestRun(contest, bench, journal).hold();
}

}  // namespace clpulse::tune
