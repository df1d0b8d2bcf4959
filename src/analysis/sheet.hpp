// Tables as spreadsheets save them. Bad input throws std::runtime_error, with the cause and the
// line.
#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clpulse::sheet {

struct Row {
  std::size_t line = 0;
  std::vector<std::string> cells;  ///< Without quotes or surrounding spaces.
  /// The file ends in the middle of it.
  enum class Cut : std::uint8_t { no, before_last_cell, inside_quotes } cut = Cut::no;
};

/// Reads cells separated by commas, semicolons or tabs, in memory that does not grow with the rows.
///
/// Thread safety: none.
class Reader {
 public:
  /// The header is the first row that has a cell `known_column`, in any case. What lies above it,
  /// and empty rows and columns, are left out.
  Reader(std::istream& input, std::string_view known_column);

  char separator() const { return separator_; }
  const Row& header() const { return header_; }
  /// Gives the row as many cells as the header. False at the end.
  bool next(Row& row);

 private:
  bool refill();
  bool peek_is(char letter);
  /// Fills the first `count_` of `raw_`'s cells.
  bool split_row();
  bool find_header(std::string_view known_column);

  std::istream* input_;  ///< Null while only the first block is searched.
  std::string block_;
  std::size_t place_ = 0;
  std::size_t line_ = 1;
  char separator_ = ',';
  Row raw_;
  std::size_t count_ = 0;
  bool has_line_end_ = false;
  Row header_;
  std::vector<bool> is_named_;
};

/// A cell that holds a whole number, with any thousands separators, or decimals that are zero.
struct Integer {
  std::int64_t value = 0;
  bool may_be_rounded = false;  ///< It was written with an exponent.
  /// As in "512.000", which may have three decimals. The value takes it for thousands.
  char doubtful_mark = 0;
};
std::optional<Integer> integer_in(std::string_view cell);

std::string lower_case(std::string text);

}  // namespace clpulse::sheet
