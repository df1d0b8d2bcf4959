#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace clpulse::bench {

struct Row {
  std::size_t line;
  std::vector<std::string> cells;  ///< Without quotes or surrounding spaces.
};

/// A table as spreadsheets save it. Every row has as many cells as the header.
struct Sheet {
  char separator;
  Row header;
  std::vector<Row> rows;
};

/// Reads cells separated by commas, semicolons or tabs. The header is the first row that has a
/// cell `known_column`, in any case; what lies above it, and empty rows and columns, are left out.
/// Throws std::runtime_error with the cause and the line.
Sheet read_sheet(std::string_view text, std::string_view known_column);

/// A column's cells as numbers, with nothing for a cell that is not one. The column as a whole
/// shows whether its decimal mark is a point or a comma; where it does not, this throws.
std::vector<std::optional<double>> numbers(const Sheet& sheet, std::size_t column);

std::string lower_case(std::string text);

}  // namespace clpulse::bench
