// The report at the end of a checked command.
#pragma once

#include "cli/check_records.hpp"
#include "cli/suppressions.hpp"

namespace clpulse::cli {

class CheckReport {
 public:
  /// Findings at the same lines become one, whatever the process or the callers.
  CheckReport(CheckRecords records, std::vector<Suppression> suppressions);

  /// Whether there is any that is not suppressed.
  bool has_findings() const;

  /// To standard error. `with_suppressions` adds the line that would suppress each.
  void print_findings(bool with_suppressions) const;
  /// The unused suppressions, and a last line with what went unchecked.
  void print_summary() const;
  std::string json() const;

 private:
  struct Entry {
    check::Finding finding;
    bool is_suppressed = false;
  };

  CheckRecords records_;
  std::vector<Entry> entries_;
  std::vector<std::string> unused_suppressions_;
};

}  // namespace clpulse::cli
