#include "tune/contest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/function_ref.hpp"
#include "tune/search.hpp"

namespace clpulse::tune {
namespace {

constexpr std::size_t default_tries = 200;
constexpr std::size_t heat_rounds = 5;
constexpr std::size_t final_rounds = 15;
constexpr std::size_t most_finalists = 5;
constexpr std::size_t most_stand_ins = 20;

Budget budget_of(const TuneOptions& options, std::size_t all) {
  const std::size_t tries = options.max_tries.value_or(options.max_seconds ? all : default_tries);
  return {std::min(tries, all), options.max_seconds};
}

// Too far for a cold cache or a busy machine to explain.
bool is_hopeless(const Reading& reading, double leader_ms) {
  constexpr double longest_disturbance_ms = 50;
  return bounded_time(reading) > std::max(10 * leader_ms, leader_ms + longest_disturbance_ms);
}

class ContestRun {
 public:
  ContestRun(const Contest& contest, Bench& bench, Journal& journal)
      : contest_(contest), bench_(bench), journal_(journal), points_(journal.points()) {
    if (contest.part.count > 1 && !journal.leaders_of_all_parts())
      part_ = whole().part(contest.part.number - 1, contest.part.count);
    budget_ = budget_of(contest.options, searched().size());
  }

  std::size_t hold() {
    bool has_answer = false;
    if (!journal_.leaders_of_all_parts()) {
      run_heats();
      const bool won =
          run_final(std::vector(leader_.time_ms ? 1 : 0, leader_.point), Entry::with_fastest);
      has_answer = won || (part_ && find_stand_in());
      if (part_ && has_answer)
        journal_.record_part(contest_.part, won ? std::optional(leader_.point) : std::nullopt);
    }
    if (const auto leaders = journal_.leaders_of_all_parts()) {
      part_.reset();
      has_answer = run_final(*leaders, Entry::alone);
    }
    if (has_answer && !part_) journal_.record_winner(leader_.point);
    const std::optional<Error> error = has_answer ? std::nullopt : std::optional(list_failures());
    if (error) journal_.erase(part_ ? contest_.part : store::Part());
    report_progress(true);
    if (error) throw Error(*error);
    return ran_.size();
  }

 private:
  enum class Entry : bool { alone, with_fastest };

  const Grid& whole() const { return points_.grid(); }
  const Grid& searched() const { return part_ ? *part_ : whole(); }

  /// Without what other processes found in their parts.
  std::vector<Outcome> ranking() const {
    std::vector<Outcome> all = journal_.ranking();
    std::erase_if(all, [&](const Outcome& each) { return !searched().find(whole(), each.point); });
    return all;
  }

  void run_heats() {
    Search search(searched(), budget_, contest_.options.seed + contest_.part.number - 1);
    std::optional<std::size_t> first =
        contest_.baseline ? searched().find(whole(), *contest_.baseline) : std::nullopt;
    const std::vector<Outcome> known = ranking();
    for (const Outcome& outcome : known) {
      search.report(searched().point_of(whole(), outcome.point), outcome.time_ms);
      if (outcome.point == contest_.baseline) first.reset();
    }
    if (known.size() < budget_.tries) {
      for (const std::size_t point : prepare_fastest(1)) leader_ = journal_.at(point);
    }
    while (const auto proposed = first ? std::exchange(first, {}) : search.next()) {
      search.report(*proposed, try_point(whole().point_of(searched(), *proposed)));
      report_progress(false);
      if (budget_.seconds && bench_.seconds() >= *budget_.seconds) break;
    }
  }

  std::optional<double> try_point(std::size_t point) {
    journal_.announce(point);
    std::optional<Reading> reading = prepare(point);
    if (!reading) return std::nullopt;
    const std::optional<double> lead = leader_.time_ms;
    if (!lead || !is_hopeless(*reading, *lead)) return challenge(point);
    // An operation's first run may have been slow only because it was the first.
    if (!reading->is_kernels_own) reading = attempt(point, [&] { return bench_.sample(point); });
    if (!reading) return std::nullopt;
    if (!is_hopeless(*reading, *lead)) return challenge(point);
    journal_.record({point, bounded_time(*reading)});
    return bounded_time(*reading);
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
  bool run_final(const std::vector<std::size_t>& leaders, Entry entry) {
    for (;;) {
      std::vector<std::size_t> finalists;
      if (entry != Entry::alone) finalists = prepare_fastest(most_finalists);
      // A leader beat its rivals side by side, even if its device was slow at the time.
      for (const std::size_t point : leaders) {
        if (std::ranges::count(finalists, point) == 0 && !journal_.has_failed(point) &&
            prepare(point))
          finalists.push_back(point);
      }
      if (finalists.empty() && entry == Entry::alone) finalists = prepare_fastest(most_finalists);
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

  /// The program goes on to run whatever it is given, so a part in which nothing works borrows a
  /// point from another. It is false if that fails too, as it does when the fault is the program's.
  bool find_stand_in() {
    const std::vector<Outcome> known = journal_.ranking();
    if (!known.empty() && known.front().time_ms) return true;
    Search search(whole(), {known.size() + most_stand_ins}, contest_.options.seed);
    for (const Outcome& outcome : known) search.report(outcome.point, {});
    while (const std::optional<std::size_t> point = search.next()) {
      try {
        bench_.build(*point);
        journal_.note({*point, bounded_time(bench_.prepare(*point))});
        return true;
      } catch (const Rejected& rejected) {
        journal_.note({*point, {}, rejected.what()});
        codes_.insert(rejected.code);
        search.report(*point, {});
      }
    }
    return false;
  }

  /// Up to `count` of the fastest that still work, but none that is far behind.
  std::vector<std::size_t> prepare_fastest(std::size_t count) {
    constexpr double far_behind = 2;
    std::vector<std::size_t> points;
    std::optional<double> cutoff;
    for (const auto& [point, time, failure] : ranking()) {
      if (!time || points.size() == count || *time > cutoff.value_or(*time)) break;
      if (!prepare(point)) continue;
      points.push_back(point);
      cutoff = cutoff.value_or(*time * far_behind);
    }
    return points;
  }

  std::optional<Reading> prepare(std::size_t point) {
    ran_.insert(point);
    return attempt(point, [&] {
      bench_.build(point);
      return bench_.prepare(point);
    });
  }

  std::optional<Reading> attempt(std::size_t point, FunctionRef<Reading()> run) try {
    return run();
  } catch (const Rejected& rejected) {
    journal_.record({point, {}, rejected.what()});
    codes_.insert(rejected.code);
    return std::nullopt;
  }

  void report_progress(bool finished) const {
    if (!contest_.options.progress) return;
    const std::size_t tried = ranking().size();
    TuneProgress progress{.name = contest_.name,
                          .tried = tried,
                          .total = std::max(tried, budget_.tries),
                          .seconds = bench_.seconds(),
                          .finished = finished};
    const double of_tries = static_cast<double>(tried) / static_cast<double>(progress.total);
    const double of_time = budget_.seconds ? progress.seconds / *budget_.seconds : 0;
    progress.fraction = finished ? 1 : std::min(1.0, std::max(of_tries, of_time));
    if (leader_.time_ms) {
      progress.best = points_.name(leader_.point);
      progress.best_ms = *leader_.time_ms;
    }
    contest_.options.progress(progress);
  }

  /// Each reason once, with the first point that gave it.
  Error list_failures() const {
    constexpr std::size_t most_listed = 20;
    const std::vector<Outcome> failures = journal_.ranking();
    std::map<std::string_view, std::size_t> counts;
    for (const Outcome& outcome : failures) ++counts[outcome.failure];
    std::string text = fmt::format("could not tune {}: none of the {} tried, out of {}, works",
                                   contest_.name, failures.size(), points_.grid().size());
    std::size_t listed = 0;
    for (const Outcome& outcome : failures) {
      const std::size_t count = std::exchange(counts[outcome.failure], 0);
      if (count == 0 || ++listed > most_listed) continue;
      const std::string others = count > 1 ? fmt::format(" and {} more", count - 1) : "";
      text += fmt::format("\n  {}{}: {}", points_.name(outcome.point), others, outcome.failure);
    }
    if (listed > most_listed) text += fmt::format("\n  and {} more reasons", listed - most_listed);
    return {codes_.size() == 1 ? *codes_.begin() : CL_INVALID_OPERATION, text + '\n'};
  }

  const Contest& contest_;
  Bench& bench_;
  Journal& journal_;
  const Points& points_;
  std::optional<Grid> part_;  ///< Empty while the whole space counts.
  Budget budget_{};
  Outcome leader_{};  ///< It has no time while there is none.
  std::set<std::size_t> ran_;
  std::set<cl_int> codes_;  ///< Of the failures.
};

}  // namespace

bool needs_contest(const Journal& journal, store::Part part) {
  return !journal.winner() && (!journal.leader_of(part) || journal.leaders_of_all_parts());
}

std::size_t hold(const Contest& contest, Bench& bench, Journal& journal) {
  return ContestRun(contest, bench, journal).hold();
}

}  // namespace clpulse::tune
