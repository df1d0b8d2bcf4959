#include "report/summary.hpp"

#include <algorithm>

namespace clpulse::report {
namespace {

bool repeats(const Command& command, const SummaryRow& row) {
  return same(command.kernel, row.kernel) && same(command.kind, row.kind) &&
         command.device == row.device && command.phase == row.phase &&
         same(command.local, row.local);
}

}  // namespace

double SummaryRow::bytes_per_second() const {
  return total > 0 ? 1e9 * static_cast<double>(bytes) / static_cast<double>(total) : 0;
}

Summary::Tally& Summary::tally_for(const Command& command) {
  if (latest_ != nullptr && repeats(command, latest_->row)) return *latest_;
  const Key key{command.device != nullptr ? command.device->number : 0, command.phase, command.kind,
                command.kernel, command.local};
  const auto [place, is_new] = tallies_.try_emplace(key);
  latest_ = &place->second;
  if (is_new) {
    place->second.row = {command.device, command.phase, command.kind, command.kernel,
                         command.local};
  }
  return place->second;
}

void Summary::add(const Command& command) {
  // These do no work, and some drivers give them the whole time that they waited.
  if (command.kind == "marker" || command.kind == "barrier") return;
  Tally& tally = tally_for(command);
  SummaryRow& row = tally.row;
  if (!command.timed()) {
    ++(command.status < 0 ? row.failed : row.untimed);
    return;
  }
  row.source =
      row.source == TimeSource::unknown ? command.source : std::max(row.source, command.source);
  row.bytes += command.bytes;
  row.compile_wait += command.compile_wait;
  if (command.first_launch && command.source >= TimeSource::host && !tally.doubtful) {
    tally.doubtful = command.duration();
  } else {
    tally.durations.add(command.duration());
  }
  if (command.host_thread == 0) idle_[command.device].add_busy(command.started, command.ended);
}

void Summary::add(const HostSpan& span) {
  if (span.activity == Activity::build) host_.builds += span.ended - span.started;
  if (span.activity != Activity::callback) return;
  host_.callbacks += span.ended - span.started;
  ++host_.callback_count;
}

std::vector<SummaryRow> Summary::rows() const {
  std::vector<SummaryRow> rows;
  for (const auto& [key, tally] : tallies_) {
    SummaryRow& row = rows.emplace_back(tally.row);
    Durations durations = tally.durations;
    if (tally.doubtful) {
      const Nanoseconds first = *tally.doubtful;
      const bool compiled =
          durations.count() != 0 && first > 2 * durations.p99() + kLeastCompileWait;
      const Nanoseconds ran = compiled ? durations.median() : first;
      row.compile_wait += first - ran;
      durations.add(ran);
    }
    row.count = durations.count();
    row.total = durations.total();
    row.median = durations.median();
    row.p99 = durations.p99();
  }
  return rows;
}

Totals Summary::totals() const {
  Totals totals = host_;
  for (const SummaryRow& row : rows()) {
    totals.phases[static_cast<std::size_t>(row.phase)] += row.total;
    totals.compile_waits += row.compile_wait;
  }
  for (const auto& [device, idle] : idle_) totals.idle += idle.total();
  return totals;
}

}  // namespace clpulse::report
