#pragma once

#include <string>

namespace clpulse::report {

/// Which reports are wanted. A file is given as a pattern (file_name.hpp), or is empty.
struct Options {
  bool summary = false;
  std::string summary_csv;
  std::string csv;
  std::string trace;

  /// Makes the patterns absolute. A bad one gives a warning, and counts as unset.
  static Options from_environment();

  bool any() const { return summary || !summary_csv.empty() || !csv.empty() || !trace.empty(); }
};

}  // namespace clpulse::report
