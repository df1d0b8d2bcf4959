#pragma once

#include "report/options.hpp"
#include "report/summary.hpp"
#include "report/timeline.hpp"

namespace clpulse::report {

/// All the reports of this process.
///
/// Thread safety: none.
class Reports {
 public:
  /// Claims the files, as Output::claim does, and leaves each a valid, empty report.
  Reports(const Options& options, const std::string& claims);

  void add(const Command& command, const Arrows& arrows);
  void add(const HostSpan& span, const Arrows& arrows);

  /// Writes what was added to the CSV and the timeline.
  void flush();
  /// Writes the summary's file anew, if it is out of date.
  void flush_summary();
  /// Completes the files and prints the summary. Nothing may be added afterwards.
  void close();

 private:
  void flush_rows();
  void write_summary_csv();

  const int process_;
  const bool prints_summary_;
  std::optional<Summary> summary_;
  bool summary_changed_ = false;
  std::unique_ptr<Output> summary_csv_;
  std::unique_ptr<Output> csv_;
  Text rows_;
  std::optional<Timeline> timeline_;
};

}  // namespace clpulse::report
