#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "os/variables.hpp"

namespace clpulse::report {

/// Where the command takes journals. The number changes with their layout.
inline constexpr const char* kMailboxVariable = "CLPULSE_RENDERER_1";

/// Whether any report's variable is set. It warns of nothing.
inline bool reports_requested() {
  const std::string summary = text_variable("CLPULSE_SUMMARY");
  return (!summary.empty() && summary != "0") ||
         std::ranges::any_of(std::array{"CLPULSE_SUMMARY_CSV", "CLPULSE_CSV", "CLPULSE_TRACE"},
                             [](const char* name) { return !text_variable(name).empty(); });
}

/// Which reports are wanted. A file is given as a pattern (file_name.hpp), or is empty.
struct Options {
  bool summary = false;
  std::string summary_csv;
  std::string csv;
  std::string trace;
  std::string mailbox;

  /// Makes the patterns absolute. A bad one gives a warning, and counts as unset.
  static Options from_environment();

  bool any() const { return summary || !summary_csv.empty() || !csv.empty() || !trace.empty(); }
};

}  // namespace clpulse::report
