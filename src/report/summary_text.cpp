#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "common/names.hpp"
#include "report/advice.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"
#include "report/text.hpp"

namespace clpulse::report {
namespace {

constexpr std::size_t kMostRows = 25;
constexpr std::size_t kMostRowsWithSizes = 5;
constexpr std::size_t kMostBuilds = 5;
constexpr std::size_t kMostCalls = 8;
constexpr std::size_t kMostRanges = 25;
constexpr std::size_t kMostProcesses = 32;

// The `most` largest of `items`, in order.
template <typename Items, typename Size>
auto largest(const Items& items, std::size_t most, Size size) {
  std::vector<const typename Items::value_type*> sorted;
  sorted.reserve(items.size());
  std::multimap<Nanoseconds, const typename Items::value_type*, std::greater<>> by_size;
  for (const auto& item : items) by_size.emplace(size(item), &item);
  for (const auto& [its_size, item] : by_size) sorted.push_back(item);
  sorted.resize(std::min(most, sorted.size()));
  return sorted;
}

void add_rest(Table& table, std::size_t count, std::size_t shown) {
  if (count > shown) table.add({fmt::format("and {} more", count - shown)});
}

std::string headline(const Summary& summary, const Totals& totals) {
  const RunFacts& facts = summary.facts;
  std::vector<std::string> parts;
  Nanoseconds longest = 0;
  for (const auto& [process, own] : summary.processes()) longest = std::max(longest, own.span);
  if (facts.wall_time) {
    parts.push_back("wall time " + time_text(*facts.wall_time));
  } else if (facts.has_exact_times && longest > 0) {
    parts.push_back("wall time " + time_text(longest) + " from the first command to the last");
  }
  if (facts.has_exact_times && totals.busy > 0) {
    parts.push_back(fmt::format("device busy {} ({})", time_text(totals.busy),
                                share_text(totals.busy, facts.wall_time.value_or(totals.span))));
  }
  if (facts.peak_memory)
    parts.push_back("peak device memory " + bytes_text(static_cast<double>(*facts.peak_memory)));
  return parts.empty() ? "" : fmt::format("\n{}", fmt::join(parts, ", "));
}

std::string advice_text(const Summary& summary) {
  Table table("<><", {});
  for (const Advice& advice : advice_on(summary))
    table.add({"up to", time_text(advice.at_stake), advice.text});
  return table.section("advice");
}

std::string notes_on(const Figures& row) {
  std::vector<std::string> notes;
  if (row.compile_wait != 0) {
    notes.push_back("first launch waited " + time_text(row.compile_wait) + " on compilation");
  }
  if (row.source == TimeSource::repaired) notes.emplace_back("repaired times");
  if (row.source == TimeSource::host) notes.emplace_back("host times");
  if (row.source == TimeSource::batch) notes.emplace_back("host times, some shared in a batch");
  if (row.failed != 0) notes.push_back(fmt::format("{} failed", row.failed));
  if (row.untimed != 0) notes.push_back(fmt::format("{} unfinished or untimed", row.untimed));
  return fmt::to_string(fmt::join(notes, "; "));
}

Table::Line line_of(Table::Line line, const Figures& figures, Nanoseconds whole) {
  const auto time = [&](Nanoseconds value) { return figures.count != 0 ? time_text(value) : ""; };
  line.insert(line.end(),
              {fmt::to_string(figures.count), time(figures.total), time(figures.median),
               time(figures.p99), figures.count != 0 ? share_text(figures.total, whole) : ""});
  return line;
}

void add_row(Table& table, const SummaryRow& row, Nanoseconds whole, bool with_sizes) {
  const auto& sizes = row.by_global_size;
  const bool left_to_driver = row.local == Sizes{} && row.kind == "kernel";
  Table::Line line = line_of({name_text(row.kernel.empty() ? row.kind : row.kernel),
                              sizes.size() == 1 ? sizes_text(sizes.front().first) : "various",
                              left_to_driver ? "auto" : sizes_text(row.local)},
                             row, whole);
  const double rate = row.bytes_per_second();
  line.insert(line.end(), {bar_text(row.total, whole), rate != 0 ? bytes_text(rate) + "/s" : "",
                           notes_on(row)});
  table.add(std::move(line));
  if (sizes.size() == 1 || !with_sizes) return;
  for (const auto* part :
       largest(sizes, sizes.size(), [](const auto& size) { return size.second.total; })) {
    table.add(line_of({"", part->first != Sizes{} ? sizes_text(part->first) : "others", ""},
                      part->second, whole));
  }
}

std::string device_text(std::span<const SummaryRow> rows) {
  Table table("<>>>>>>><><", {"command", "global size", "work-group", "count", "total", "median",
                              "p99", "share", "", "bandwidth"});
  Nanoseconds whole = 0;
  for (const SummaryRow& row : rows) whole += row.total;
  Figures rest;
  std::size_t place = 0;
  std::size_t rows_with_sizes = 0;
  for (const SummaryRow* row :
       largest(rows, rows.size(), [](const SummaryRow& each) { return each.total; })) {
    if (place++ < kMostRows) {
      add_row(table, *row, whole,
              row->by_global_size.size() > 1 && rows_with_sizes++ < kMostRowsWithSizes);
      continue;
    }
    rest.count += row->count;
    rest.total += row->total;
    rest.failed += row->failed;
    rest.untimed += row->untimed;
  }
  if (rows.size() > kMostRows) {
    table.add({fmt::format("and {} more", rows.size() - kMostRows), "", "",
               fmt::to_string(rest.count), time_text(rest.total), "", "",
               share_text(rest.total, whole), "", "", notes_on(rest)});
  }
  const DeviceLabel* device = rows.front().device;
  return table.section(device != nullptr
                           ? fmt::format("device {}: {}", device->number, name_text(device->name))
                           : "no valid queue");
}

std::string devices_text(const std::vector<SummaryRow>& rows) {
  std::string text = rows.empty() ? "\nno kernels or transfers" : "";
  for (auto first = rows.begin(); first != rows.end();) {
    const auto last = std::find_if(
        first, rows.end(), [&](const SummaryRow& row) { return row.device != first->device; });
    text += device_text({first, last});
    first = last;
  }
  return text;
}

std::string ranges_text(const Summary& summary) {
  Table table("<>>>>>>>", {"range", "count", "on the host", "commands", "upload", "compute",
                           "download", "other"});
  const auto ranges = summary.ranges();
  auto shown = largest(ranges, kMostRanges, [](const auto& range) {
    return std::reduce(range.second.phases.begin(), range.second.phases.end()) +
           range.second.on_host;
  });
  for (const auto* each : shown) {
    const auto& [name, range] = *each;
    Table::Line line{name_text(name), range.count != 0 ? fmt::to_string(range.count) : "",
                     range.count != 0 ? time_text(range.on_host) : "",
                     fmt::to_string(range.commands)};
    for (const Nanoseconds time : range.phases) line.push_back(time != 0 ? time_text(time) : "");
    table.add(std::move(line));
  }
  add_rest(table, ranges.size(), shown.size());
  return table.section("ranges");
}

std::string totals_text(const Summary& summary, const Totals& totals) {
  Table table("<><", {});
  const RunFacts& facts = summary.facts;
  table.add({"compile", time_text(totals.builds + totals.compile_waits),
             totals.compile_waits == 0
                 ? ""
                 : time_text(totals.compile_waits) + " of it at first launches"});
  for (const Phase phase : {Phase::upload, Phase::compute, Phase::download, Phase::other}) {
    if (phase != Phase::other || totals.of(phase) != 0)
      table.add({std::string(name_of(phase)), time_text(totals.of(phase))});
  }
  if (facts.has_exact_times && totals.transferring > 0 && totals.computing > 0) {
    table.add({"overlap", time_text(totals.overlap()),
               share_text(totals.overlap(), totals.transferring) +
                   " of the transfers' time was beside a kernel"});
  }
  if (facts.has_exact_times) table.add({"device idle", time_text(totals.idle.total())});
  if (facts.wall_time || totals.callback_count != 0) {
    table.add({"callbacks", time_text(totals.callbacks),
               totals.callback_count == 0 ? "" : counted(totals.callback_count, "call")});
  }
  return table.section("totals");
}

std::string idle_text(const IdleCauses& idle) {
  static constexpr std::array kReasons{
      "the host had enqueued nothing",  "a user event was not set",
      "another queue had not finished", "the commands were not flushed",
      "a program was being built",      "the driver had yet to start the next command"};
  Table table("<>><", {});
  const Nanoseconds whole = idle.total();
  for (const Nanoseconds* time : largest(idle.times, kReasons.size(), std::identity())) {
    if (*time <= whole / 200) break;
    table.add({kReasons.at(time - idle.times.data()), time_text(*time), share_text(*time, whole),
               bar_text(*time, whole)});
  }
  return table.section("why the device was idle");
}

std::string builds_text(const Summary& summary) {
  Table table("<>>>", {"kernels", "count", "repeated", "total"});
  const auto shown =
      largest(summary.builds(), kMostBuilds, [](const auto& build) { return build.second.total; });
  for (const auto* build : shown) {
    table.add({build->first.empty() ? "(names not known)" : name_text(build->first),
               fmt::to_string(build->second.count),
               build->second.repeated != 0 ? fmt::to_string(build->second.repeated) : "",
               time_text(build->second.total)});
  }
  add_rest(table, summary.builds().size(), shown.size());
  return table.section("builds");
}

std::string calls_text(const std::vector<CallTotal>& calls) {
  Table table("<>>>", {"call", "count", "working", "waiting"});
  const auto add = [&](const CallTotal& call) {
    table.add({name_text(call.name), fmt::to_string(call.count),
               time_text(std::max<Nanoseconds>(call.total - call.waiting, 0)),
               call.waiting != 0 ? time_text(call.waiting) : ""});
  };
  CallTotal rest;
  std::size_t place = 0;
  for (const CallTotal* call :
       largest(calls, calls.size(), [](const CallTotal& each) { return each.total; })) {
    if (place++ < kMostCalls) {
      add(*call);
    } else {
      rest = {fmt::format("and {} more", place - kMostCalls), rest.count + call->count,
              rest.total + call->total, rest.waiting + call->waiting};
    }
  }
  if (rest.count != 0) add(rest);
  return table.section("host time in OpenCL calls");
}

std::string process_name(const ProcessLabel& process) {
  return process.rank ? fmt::format("rank {}", *process.rank)
                      : fmt::format("process {}", process.id);
}

std::string processes_text(const Summary& summary) {
  const auto processes = summary.processes();
  if (processes.size() < 2 || !summary.facts.has_exact_times) return {};
  const auto busy = [](const auto& process) { return process.second.busy; };
  auto shown = largest(processes, processes.size(), busy);
  const auto& [most_busy, most] = *shown.front();
  const auto& [least_busy, least] = *shown.back();
  Nanoseconds mean = 0;
  for (const auto& process : processes) mean += busy(process) / std::ssize(processes);

  shown.resize(std::min(shown.size(), kMostProcesses));
  std::ranges::sort(shown, {}, [](const auto* each) {
    return std::tuple(each->first->rank.value_or(-1), each->first->id);
  });
  Table table("<<>>>>><", {"", "host", "wall time", "compute", "transfers", "idle", "busy"});
  for (const auto* each : shown) {
    const auto& [process, own] = *each;
    table.add({process_name(*process), name_text(process->host), time_text(own.span),
               time_text(own.computing), time_text(own.transferring), time_text(own.idle.total()),
               time_text(own.busy), bar_text(own.busy, most.busy)});
  }
  add_rest(table, processes.size(), shown.size());
  const auto over_mean = [&](Nanoseconds time) {
    return mean > 0 ? static_cast<double>(time) / static_cast<double>(mean) : 1;
  };
  return table.section(
      fmt::format("imbalance: {} is busy {:.2f} times as long as the mean, and {} {:.2f} times",
                  process_name(*most_busy), over_mean(most.busy), process_name(*least_busy),
                  over_mean(least.busy)));
}

std::string problems_text(const Summary& summary) {
  Table failures("<>", {});
  for (const auto& [error, count] : summary.failures())
    failures.add({std::string(error_name(error)), fmt::to_string(count)});
  Table unseen("<", {});
  for (const std::string& sentence : summary.facts.unseen) unseen.add({printable(sentence)});
  return failures.section("failures") + unseen.section("not in these figures");
}

}  // namespace

std::string summary_text(const Summary& summary, std::string_view title) {
  const Totals totals = summary.totals();
  return printable(title) + headline(summary, totals) + advice_text(summary) +
         processes_text(summary) + devices_text(summary.rows()) + ranges_text(summary) +
         totals_text(summary, totals) +
         (summary.facts.has_exact_times ? idle_text(totals.idle) : "") + builds_text(summary) +
         calls_text(summary.facts.calls) + problems_text(summary);
}

}  // namespace clpulse::report
