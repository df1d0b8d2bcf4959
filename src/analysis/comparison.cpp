#include "analysis/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/table.hpp"

namespace clpulse::analysis {
namespace {

using report::Durations;
using report::time_text;
using Verdict = Change::Verdict;

constexpr std::size_t kMostSizes = 16;
constexpr std::size_t kMostLinesForEachVerdict = 20;

// What one run cannot show of the noise between runs. All are in nanoseconds but the fractions.

// Where the threads were placed moves any command by this much.
constexpr double kPlacementNoise = 2'000;
// One delay by the scheduler. It matters less with each further command.
constexpr double kSchedulerNoise = 10'000'000;
constexpr double kClockSpeedNoise = 0.05;
// Transfers depend on page faults and caches, so the slower of two runs may take twice as long.
constexpr double kTransferNoise = 0.5;

double at(const Durations& durations, double share) {
  return std::max(static_cast<double>(durations.quantile(share)), 1.0);
}

// The noise is half the median's 99% confidence interval, from the ranks around it.
Measurement measure(const Durations& durations) {
  if (durations.count() == 0) return {};
  const auto count = static_cast<double>(durations.count());
  const double reach = 1.29 / std::sqrt(count);
  const double interval = at(durations, 0.5 + reach) - at(durations, 0.5 - reach);
  return {durations.count(), durations.median(),
          (interval / 2 + kSchedulerNoise / 2 / (count * count * count)) / at(durations, 0.5)};
}

Change judge(std::string_view name, std::string size, const std::array<Durations, 2>& runs,
             bool is_compute) {
  const auto& [base, next] = runs;
  Change result{name, std::move(size), measure(base), measure(next)};
  if (base.count() == 0 || next.count() == 0) {
    result.verdict = base.count() == 0 ? Verdict::appeared : Verdict::went_away;
    return result;
  }
  const double before = std::max(static_cast<double>(base.median()), 1.0);
  const double ratio = static_cast<double>(next.median()) / before;
  // Other work on the machine only adds time, so a true change also moves the fastest tenth.
  const double fastest_ratio = at(next, 0.1) / at(base, 0.1);
  const double disagreement =
      std::max(ratio > 1 ? ratio - fastest_ratio : fastest_ratio - ratio, 0.0);
  result.change = ratio - 1;
  result.noise = std::max(std::hypot(result.base.noise, result.next.noise * ratio), disagreement) +
                 kPlacementNoise / before +
                 (is_compute ? kClockSpeedNoise : kTransferNoise) * std::max(ratio, 1.0);
  if (std::abs(result.change) > result.noise)
    result.verdict = result.change > 0 ? Verdict::slower : Verdict::faster;
  return result;
}

double time_at_stake(const Change& change) {
  return std::abs(static_cast<double>(change.next.median - change.base.median)) *
         static_cast<double>(std::max(change.base.count, change.next.count));
}

std::string noise_text(double noise) {
  return noise < 10 ? fmt::format("+-{:.0f}%", 100 * noise) : "+-large";
}

report::Table::Line line_of(const Change& change) {
  report::Table::Line line{report::name_text(change.name), change.size};
  for (const Measurement& run : {change.base, change.next}) {
    const bool ran = run.count != 0;
    line.insert(line.end(), {ran ? fmt::to_string(run.count) : "", ran ? time_text(run.median) : "",
                             ran ? noise_text(run.noise) : ""});
  }
  if (change.base.count != 0 && change.next.count != 0)
    line.insert(line.end(),
                {fmt::format("{:+.0f}%", 100 * change.change), noise_text(change.noise)});
  return line;
}

std::string totals_text(const report::Totals& base, const report::Totals& next, bool exact_times) {
  report::Table table("<>>>", {"", "base", "new", "change"});
  const auto add = [&](std::string_view name, report::Nanoseconds from, report::Nanoseconds to) {
    if (from == 0 && to == 0) return;
    const double ratio = static_cast<double>(to) / std::max(static_cast<double>(from), 1.0);
    table.add({std::string(name), time_text(from), time_text(to),
               from != 0 ? fmt::format("{:+.0f}%", 100 * (ratio - 1)) : ""});
  };
  using enum report::Phase;
  if (exact_times) add("wall time", base.span, next.span);
  for (const report::Phase phase : {upload, compute, download, other})
    add(name_of(phase), base.of(phase), next.of(phase));
  if (exact_times) add("device idle", base.idle.total(), next.idle.total());
  return table.section("totals, which are single readings and are not judged");
}

}  // namespace

void Comparison::add(Run run, const report::Command& command, const report::ProcessLabel& process) {
  summaries_[run].add(command, &process);
  if (!command.timed() || command.is_marker()) return;
  Sized& sized = by_name_[{command.kind, command.kernel}];
  sized.is_compute = command.phase == report::Phase::compute;
  const std::pair size(command.global, command.bytes);
  // Once the base has had too many sizes, a new one cannot be told from one of those.
  const bool has_room =
      sized.other_sizes[kBase].count() == 0 && sized.by_size.size() < kMostSizes * (run + 1U);
  Pair& pair = has_room || sized.by_size.contains(size) ? sized.by_size[size] : sized.other_sizes;
  pair[run].add(command.duration());
  sized.all[run].add(command.duration());
}

std::vector<Change> Comparison::changes() const {
  const auto in_both = [](const Pair& pair) {
    return pair[0].count() != 0 && pair[1].count() != 0;
  };
  std::vector<Change> changes;
  for (const auto& [names, sized] : by_name_) {
    const std::string_view name = names.second.empty() ? names.first : names.second;
    // A kernel that now does the same work at another global size is still compared.
    if (sized.is_compute && in_both(sized.all) &&
        std::ranges::none_of(sized.by_size,
                             [&](const auto& part) { return in_both(part.second); })) {
      changes.push_back(judge(name, "changed", sized.all, true));
      continue;
    }
    for (const auto& [size, pair] : sized.by_size) {
      changes.push_back(judge(name,
                              size.second != 0
                                  ? report::bytes_text(static_cast<double>(size.second))
                                  : report::sizes_text(size.first),
                              pair, sized.is_compute));
    }
    if (sized.other_sizes[kBase].count() + sized.other_sizes[kNext].count() != 0)
      changes.push_back(judge(name, "others", sized.other_sizes, sized.is_compute));
  }
  std::ranges::sort(changes, {}, [](const Change& change) {
    return std::tuple(change.verdict, -time_at_stake(change), change.name, change.size);
  });
  return changes;
}

std::string Comparison::text(bool has_exact_times) const {
  static constexpr std::array kTitles{"slower", "faster", "appeared", "went away",
                                      "no change beyond the noise"};
  const std::vector<Change> all = changes();
  std::string text;
  for (std::size_t verdict = 0; verdict < kTitles.size(); ++verdict) {
    report::Table table("<>>><>><><",
                        {"command", "size", "count", "base", "", "count", "new", "", "change"});
    std::size_t count = 0;
    for (const Change& change : all) {
      if (static_cast<std::size_t>(change.verdict) == verdict &&
          ++count <= kMostLinesForEachVerdict)
        table.add(line_of(change));
    }
    if (count > kMostLinesForEachVerdict)
      table.add({fmt::format("and {} more", count - kMostLinesForEachVerdict)});
    text += table.section(kTitles[verdict]);
  }
  text += totals_text(summaries_[kBase].totals(), summaries_[kNext].totals(), has_exact_times);
  return text.empty() ? "no kernels or transfers" : text.substr(1);
}

}  // namespace clpulse::analysis
