// The file of `check --suppress`. Each line is a kind, and then fields that a finding must match:
//
//   leak module=libvendor.so* kernel=blur   # A comment.
#pragma once

#include "check/finding.hpp"

namespace clpulse::cli {

struct Suppression {
  std::string place;  ///< FILE:LINE.
  check::Kind kind = check::Kind::race;
  /// Names, and patterns in which * is any text.
  std::vector<std::pair<std::string, std::string>> fields;

  bool matches(const check::Finding& finding) const;
};

/// Throws std::runtime_error, which names the file and the line.
std::vector<Suppression> read_suppressions(const std::string& path);

/// A line that matches the finding, and holds nothing that a new build would change.
std::string suppression_for(const check::Finding& finding);

}  // namespace clpulse::cli
