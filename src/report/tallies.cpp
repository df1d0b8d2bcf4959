#include "report/tallies.hpp"

#include <algorithm>

namespace clpulse::report {
namespace {

// No link between a host and a device is this fast.
constexpr double kMostBytesPerSecond = 500e9;

bool repeats(const Command& command, const SummaryRow& row) {
  return same(command.kernel, row.kernel) && same(command.kind, row.kind) &&
         command.device == row.device && command.phase == row.phase &&
         same(command.local, row.local);
}

}  // namespace

double SummaryRow::bytes_per_second() const {
  if (total <= 0 || zero_copy) return 0;
  const double rate = 1e9 * static_cast<double>(bytes) / static_cast<double>(total);
  const bool may_not_copy =
      kind.find("map") != std::string_view::npos || kind.find("migrate") != std::string_view::npos;
  return may_not_copy && rate > kMostBytesPerSecond ? 0 : rate;
}

void Tallies::Tally::add(const Command& command) {
  if (!command.timed()) {
    ++(command.status < 0 ? sums.failed : sums.untimed);
    return;
  }
  sums.source =
      sums.source == TimeSource::unknown ? command.source : std::max(sums.source, command.source);
  sums.bytes += command.bytes;
  sums.compile_wait += command.compile_wait;
  sums.zero_copy = sums.zero_copy || command.zero_copy;
  if (command.first_launch && command.source >= TimeSource::host && !doubtful) {
    doubtful = command.duration();
  } else {
    durations.add(command.duration());
  }
}

Figures Tallies::Tally::figures() const {
  Figures result = sums;
  Durations all = durations;
  if (doubtful) {
    const bool compiled = all.count() != 0 && *doubtful > 2 * all.p99() + kLeastCompileWait;
    const Nanoseconds ran = compiled ? all.median() : *doubtful;
    result.compile_wait += *doubtful - ran;
    all.add(ran);
  }
  result.count = all.count();
  result.total = all.total();
  result.median = all.median();
  result.p99 = all.p99();
  return result;
}

void Tallies::Entry::add(const Command& command) {
  auto part = std::ranges::find_if(
      by_global_size, [&](const auto& known) { return same(known.first, command.global); });
  if (part == by_global_size.end()) {
    if (by_global_size.size() == 1) by_global_size.front().second = all;
    if (by_global_size.size() <= kMostGlobalSizes) {
      const bool has_room = by_global_size.size() < kMostGlobalSizes;
      by_global_size.emplace_back(has_room ? command.global : Sizes{}, Tally{});
    }
    part = by_global_size.end() - 1;
  }
  if (by_global_size.size() > 1) part->second.add(command);
  all.add(command);
}

void Tallies::add(const Command& command) {
  if (latest_ == nullptr || !repeats(command, latest_->row)) {
    const DeviceLabel* device = command.device;
    const auto [place, is_new] =
        entries_.try_emplace({device != nullptr ? device->number : 0,
                              device != nullptr ? device->name : std::string_view(), command.phase,
                              command.kind, command.kernel, command.local});
    latest_ = &place->second;
    if (is_new)
      latest_->row = {{}, device, command.phase, command.kind, command.kernel, command.local};
  }
  latest_->add(command);
}

std::vector<SummaryRow> Tallies::rows() const {
  std::vector<SummaryRow> rows;
  for (const auto& [key, entry] : entries_) {
    SummaryRow& row = rows.emplace_back(entry.row);
    const Figures all = entry.all.figures();
    static_cast<Figures&>(row) = all;
    for (const auto& [global, tally] : entry.by_global_size) {
      row.by_global_size.emplace_back(global,
                                      entry.by_global_size.size() > 1 ? tally.figures() : all);
    }
  }
  return rows;
}

}  // namespace clpulse::report
