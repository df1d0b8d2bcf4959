// What the layer sent, from every process of a checked command.
#pragma once

#include <map>

#include "check/finding.hpp"

namespace clpulse::cli {

struct CheckRecords {
  std::vector<check::Finding> findings;  ///< In the order in which they were made.
  std::uint64_t commands = 0;
  std::map<std::string, std::uint64_t> unchecked;
  /// False if a process died before it could send its last counts.
  bool is_complete = true;
};

/// Lines that are no records, or were cut short, are skipped.
CheckRecords read_check_records(const std::string& text);

}  // namespace clpulse::cli
