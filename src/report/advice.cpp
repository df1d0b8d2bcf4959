#include "report/advice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/table.hpp"

namespace clpulse::report {
namespace {

constexpr std::size_t kMostLines = 3;
constexpr Nanoseconds kLeastStake = 1'000'000;
constexpr Nanoseconds kLeastPercent = 3;

// Each rule gives no stake if it does not apply.

Advice waits_after_launches(const WaitingHabits& habits, const Totals& /*totals*/) {
  if (habits.awaited_launches < 10 || 2 * habits.awaited_launches < habits.launches) return {};
  return {habits.awaited_cost,
          fmt::format("the program waits after {} of {} launches; enqueue several, then wait once",
                      habits.awaited_launches, habits.launches)};
}

// With only an upload at the start and a download at the end, there is nothing to overlap.
Advice blocking_transfers(const WaitingHabits& habits, const Totals& totals) {
  if (habits.blocking_transfers < 6 || habits.launches < 2) return {};
  return {std::min(habits.blocking_time, totals.computing) - totals.overlap(),
          fmt::format("{} transfers block; non-blocking ones on a second queue could overlap the "
                      "kernels",
                      habits.blocking_transfers)};
}

Advice missing_flushes(const WaitingHabits& /*habits*/, const Totals& totals) {
  return {totals.idle[IdleCause::flush],
          "commands wait for a flush; call clFlush before the host turns to other work"};
}

Advice repeated_builds(const WaitingHabits& /*habits*/, const Totals& totals) {
  return {totals.repeated_builds,
          fmt::format("a source that was already built is built again, {}; keep its program",
                      counted(totals.repeated_build_count, "time"))};
}

// A driver with a cache of its own is quicker than this.
Advice source_builds(const WaitingHabits& /*habits*/, const Totals& totals) {
  if (totals.first_source_builds < 200'000'000) return {};
  return {
      totals.first_source_builds,
      "programs are built from source; store their binaries, as the library's ProgramCache does"};
}

}  // namespace

std::vector<Advice> advice_on(const Summary& summary) {
  if (!summary.facts.has_exact_times) return {};
  const Totals totals = summary.totals();
  const Nanoseconds least =
      std::max(kLeastStake, summary.facts.wall_time.value_or(totals.span) / 100 * kLeastPercent);
  std::vector<Advice> lines;
  for (const auto rule : {waits_after_launches, blocking_transfers, missing_flushes,
                          repeated_builds, source_builds}) {
    Advice advice = rule(summary.habits(), totals);
    if (advice.at_stake >= least) lines.push_back(std::move(advice));
  }
  std::ranges::sort(lines, std::greater(), &Advice::at_stake);
  if (lines.size() > kMostLines) lines.resize(kMostLines);
  return lines;
}

}  // namespace clpulse::report
