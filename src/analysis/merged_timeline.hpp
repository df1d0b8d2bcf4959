#pragma once

#include <istream>
#include <set>

#include "report/timeline.hpp"

namespace clpulse::analysis {

/// One timeline of many processes. Those of other hosts are moved onto the first host's clock.
///
/// Thread safety: none.
class MergedTimeline {
 public:
  explicit MergedTimeline(std::unique_ptr<report::Output> output)
      : file_(std::move(output), report::TraceFile::kMergedOpening) {}

  /// A row of a saved CSV file.
  void add(report::Command command, const report::ProcessLabel& process);
  /// All of a file of `--trace`. Throws std::runtime_error with the cause.
  void add_trace(std::istream& trace);
  /// False if it could not be written, of which there has been a warning.
  bool close();

 private:
  struct Placement {
    int id = 0;
    report::Nanoseconds shift = 0;
  };
  struct Process {
    report::Timeline timeline;
    report::Nanoseconds shift;
  };

  Placement place(int id, const std::string& host, std::int64_t boot_time_ms);

  report::TraceFile file_;
  std::map<const report::ProcessLabel*, Process> processes_;
  std::set<int> ids_;
  std::map<std::string, std::int64_t> boot_times_;
  std::int64_t first_boot_time_ = 0;
};

}  // namespace clpulse::analysis
