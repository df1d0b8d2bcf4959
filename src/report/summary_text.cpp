#include <algorithm>

#include "report/summary.hpp"
#include "report/text.hpp"

namespace clpulse::report {
namespace {

using TableLine = std::array<std::string, 8>;

std::string with_unit(Nanoseconds time) {
  const auto value = static_cast<double>(time);
  if (time == 0) return "0";
  if (time < 1'000'000) return fmt::format("{:.2f} us", value / 1e3);
  if (time < 1'000'000'000) return fmt::format("{:.2f} ms", value / 1e6);
  return fmt::format("{:.3f} s", value / 1e9);
}

std::string notes_on(const SummaryRow& row) {
  std::vector<std::string> notes;
  if (row.compile_wait != 0) {
    notes.push_back("first launch waited " + with_unit(row.compile_wait) + " on compilation");
  }
  if (row.source == TimeSource::repaired) notes.emplace_back("repaired times");
  if (row.source == TimeSource::host) notes.emplace_back("host times");
  if (row.source == TimeSource::batch) notes.emplace_back("host times, some shared in a batch");
  if (row.failed != 0) notes.push_back(fmt::format("{} failed", row.failed));
  if (row.untimed != 0) notes.push_back(fmt::format("{} unfinished or untimed", row.untimed));
  std::string text;
  for (const std::string& note : notes) text += (text.empty() ? "" : "; ") + note;
  return text;
}

TableLine line_of(const SummaryRow& row) {
  Text local;
  put(local, row.local);
  if (local.size() == 0 && row.kind == "kernel") put(local, "auto");
  const auto time = [&](Nanoseconds value) { return row.count != 0 ? with_unit(value) : ""; };
  const double rate = row.bytes_per_second();
  return {printable(row.kernel.empty() ? row.kind : row.kernel),
          fmt::to_string(local),
          fmt::to_string(row.count),
          time(row.total),
          time(row.median),
          time(row.p99),
          rate == 0    ? ""
          : rate < 1e9 ? fmt::format("{:.2f} MB/s", rate / 1e6)
                       : fmt::format("{:.2f} GB/s", rate / 1e9),
          notes_on(row)};
}

// Names and notes go to the left of their columns, and figures to the right.
std::string laid_out(const std::vector<TableLine>& lines) {
  std::array<std::size_t, std::tuple_size_v<TableLine>> widths{};
  for (const TableLine& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const TableLine& line : lines) {
    text += fmt::format("\n  {:<{}}", line[0], widths[0]);
    for (std::size_t i = 1; i + 1 < line.size(); ++i) {
      if (widths[i] != 0) text += fmt::format("  {:>{}}", line[i], widths[i]);
    }
    text += "  " + line.back();
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return text;
}

std::string totals_text(const Totals& totals) {
  std::vector<TableLine> lines;
  const auto add = [&](std::string_view name, Nanoseconds time, std::string note = {}) {
    lines.push_back({std::string(name), with_unit(time)});
    lines.back().back() = std::move(note);
  };
  add("compile", totals.builds + totals.compile_waits,
      totals.compile_waits == 0 ? ""
                                : with_unit(totals.compile_waits) + " of it at first launches");
  for (const Phase phase : {Phase::upload, Phase::compute, Phase::download}) {
    add(name_of(phase), totals.of(phase));
  }
  if (totals.of(Phase::other) != 0) add("other", totals.of(Phase::other));
  add("device idle", totals.idle);
  add("callbacks", totals.callbacks,
      totals.callback_count == 0
          ? ""
          : fmt::format("{} call{}", totals.callback_count, totals.callback_count == 1 ? "" : "s"));
  return "\ntotals" + laid_out(lines);
}

}  // namespace

std::string summary_text(const Summary& summary, std::string_view title) {
  std::string text = printable(title);
  const std::vector<SummaryRow> rows = summary.rows();
  if (rows.empty()) text += "\nno kernels or transfers";
  for (auto row = rows.begin(); row != rows.end();) {
    const DeviceLabel* device = row->device;
    text += device != nullptr
                ? fmt::format("\ndevice {}: {}", device->number, printable(device->name))
                : "\nno valid queue";
    std::vector<TableLine> lines{
        {"command", "work-group", "count", "total", "median", "p99", "bandwidth"}};
    for (; row != rows.end() && row->device == device; ++row) lines.push_back(line_of(*row));
    text += laid_out(lines);
  }
  return text + totals_text(summary.totals());
}

}  // namespace clpulse::report
