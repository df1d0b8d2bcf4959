#include "engine/table.hpp"

#include <fmt/format.h>

#include <random>

#include "statistics.hpp"

namespace clpulse::bench {
namespace {

using Samples = std::vector<double>;

constexpr int kResamplings = 2000;
constexpr int kFewestForInterval = 5;

std::string digits(double value) {
  return value < 100 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

std::string shown_about(double centre, const Contender& contender, const std::string& figure) {
  const Samples& all = contender.figures.at(figure);
  const auto p99 = contender.figures.find("p99");
  const bool is_time = figure == "cost";
  return fmt::format(
      "{}{} ({}–{}{})", digits(centre),
      is_time           ? " µs"
      : figure == "cpu" ? "%"
                        : "",
      digits(quantile(all, 0.2)), digits(quantile(all, 0.8)),
      is_time && p99 != contender.figures.end() ? ", p99 " + digits(median(p99->second)) : "");
}

double ratio_of(Samples ours, const Samples& peer, Ratio ratio) {
  if (ratio == Ratio::of_means) return mean(ours) / mean(peer);
  std::ranges::transform(ours, peer, ours.begin(), std::divides());
  return median(ours);
}

// The turns of one process are alike, so the bootstrap draws whole processes.
std::pair<double, double> interval_of(const Samples& ours, const Samples& peer,
                                      const Schedule& schedule, Ratio ratio) {
  static std::mt19937 random;
  std::uniform_int_distribution<std::ptrdiff_t> any_process(0, schedule.processes - 1);
  Samples results;
  while (results.size() < kResamplings) {
    Samples some_of_ours;
    Samples some_of_peer;
    while (some_of_ours.size() < ours.size()) {
      const std::ptrdiff_t first = any_process(random) * schedule.turns;
      std::copy_n(ours.begin() + first, schedule.turns, std::back_inserter(some_of_ours));
      std::copy_n(peer.begin() + first, schedule.turns, std::back_inserter(some_of_peer));
    }
    results.push_back(ratio_of(some_of_ours, some_of_peer, ratio));
  }
  return {quantile(results, 0.05), quantile(results, 0.95)};
}

Row ratio_row(const std::string& work, const Contender& ours, const Contender& peer,
              const Schedule& schedule, Ratio ratio, const std::string& figure) {
  const Samples& our_turns = ours.figures.at(figure);
  const Samples& peer_turns = peer.figures.at(figure);
  const auto centre = ratio == Ratio::paired ? median : mean;
  Row row{.work = work,
          .ours = shown_about(centre(our_turns), ours, figure),
          .peer = shown_about(centre(peer_turns), peer, figure),
          .result = ratio_of(our_turns, peer_turns, ratio),
          .unit = "×"};
  if (schedule.processes >= kFewestForInterval) {
    row.interval = interval_of(our_turns, peer_turns, schedule, ratio);
  }
  return row;
}

}  // namespace

void print_header() {
  fmt::print("| Work | Measured | Peer | Result | Target | |\n|---|---|---|---|---|---|\n");
}

void print(const Row& row) {
  const bool is_ratio = row.unit == "×";
  std::string result =
      (is_ratio ? fmt::format("{:.2f}", row.result) : digits(row.result)) + row.unit;
  if (row.interval)
    result += fmt::format(" ({:.2f}–{:.2f})", row.interval->first, row.interval->second);
  const std::string verdict = row.target ? fmt::format("≤ {}{} | {}", *row.target, row.unit,
                                                       row.result <= *row.target ? "met" : "missed")
                                         : "|";
  fmt::print("| {} | {} | {} | {} | {} |\n", row.work, row.ours, row.peer, result, verdict);
  std::fflush(stdout);
}

std::string shown(const Contender& contender, const std::string& figure) {
  return shown_about(median(contender.figures.at(figure)), contender, figure);
}

void print_for(const Contender& contender, const std::function<Row(const Contender&)>& make) {
  print(make(contender));
  if (contender.baseline == nullptr) return;
  Row row = make(*contender.baseline);
  row.work = "(the baseline)";
  print(row);
}

void print_ratio(const std::string& work, const Contender& contender, const Contender& its_peer,
                 const Schedule& schedule, std::optional<double> target, Ratio ratio,
                 const std::string& figure) {
  print_for(contender, [&](const Contender& ours) {
    const Contender& peer =
        &ours != &contender && its_peer.baseline ? *its_peer.baseline : its_peer;
    Row row = ratio_row(work, ours, peer, schedule, ratio, figure);
    row.target = target;
    return row;
  });
  print_against_baseline(contender, schedule, ratio, figure);
}

void print_against_baseline(const Contender& contender, const Schedule& schedule, Ratio ratio,
                            const std::string& figure) {
  if (contender.baseline == nullptr) return;
  print(ratio_row("(this build against the baseline)", contender, *contender.baseline, schedule,
                  ratio, figure));
}

}  // namespace clpulse::bench
