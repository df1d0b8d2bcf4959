// Tables and figures for a terminal.
#pragma once

#include <vector>

#include "report/records.hpp"

namespace clpulse::report {

class Table {
 public:
  using Line = std::vector<std::string>;

  /// `alignments` has '<' or '>' for each column. The header may be empty.
  Table(std::string_view alignments, Line header);

  /// A line may leave out its last cells.
  void add(Line line);
  /// Each line after a newline, indented. A column with nothing below its header is left out.
  std::string text() const;
  /// The same under a title, or nothing if there is no line.
  std::string section(std::string_view title) const;

 private:
  std::string_view alignments_;
  Line header_;
  std::vector<Line> lines_;
};

std::string time_text(Nanoseconds time);
/// In powers of 1,000.
std::string bytes_text(double bytes);
std::string sizes_text(const Sizes& sizes);
/// These two are empty if the whole is zero.
std::string share_text(Nanoseconds part, Nanoseconds whole);
std::string bar_text(Nanoseconds part, Nanoseconds whole);
/// "1 call" or "2 calls".
std::string counted(std::uint64_t count, std::string_view noun);
/// A user's name for something, with no control characters, and cut short if it is very long.
std::string name_text(std::string_view name);

}  // namespace clpulse::report
