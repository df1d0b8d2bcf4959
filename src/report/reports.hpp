#pragma once

#include "report/journal.hpp"
#include "report/summary.hpp"
#include "report/timeline.hpp"

namespace clpulse::report {

/// By ReportFile. Null where one is not wanted.
using Outputs = std::array<std::unique_ptr<Output>, kReportFiles>;

/// Says so, once. Any thread may call it.
void warn_of_lost_row() noexcept;

/// All the reports of one process.
///
/// Thread safety: none.
class Reports {
 public:
  /// Leaves each file a valid, empty report.
  Reports(ProcessLabel process, bool prints_summary, Outputs outputs);

  void add(const Command& command, const Arrows& arrows);
  /// More of the launch that was added last.
  void add_repeats(Command launch, std::span<const CommandTimes> repeats);
  void add(const HostSpan& span, const Arrows& arrows);
  /// No later arrow leads from this id.
  void release(std::uint64_t id);

  /// Writes what was added to the CSV and the timeline.
  void flush();
  /// Writes the summary's file anew, if it is out of date.
  void flush_summary();
  /// Completes the files, and returns the summary if it is to be printed. Nothing may be added
  /// afterwards.
  std::string close(RunFacts facts);

 private:
  void write(const Command& command, const Arrows& arrows);
  void flush_rows();
  void write_summary_csv();

  const ProcessLabel process_;
  const bool prints_summary_;
  std::optional<Summary> summary_;
  bool summary_changed_ = true;
  std::unique_ptr<Output> summary_csv_;
  std::unique_ptr<Output> csv_;
  Text rows_;
  std::optional<TraceFile> trace_;
  std::optional<Timeline> timeline_;
};

}  // namespace clpulse::report
