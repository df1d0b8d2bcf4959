#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/sheet.hpp"

namespace clpulse::bench {

using sheet::lower_case;
using sheet::Row;

/// A table as spreadsheets save it. Every row has as many cells as the header.
struct Sheet {
  char separator;
  Row header;
  std::vector<Row> rows;
};

/// All that a sheet::Reader reads.
Sheet read_sheet(std::string_view text, std::string_view known_column);

/// A column's cells as numbers, with nothing for a cell that is not one. The column as a whole
/// shows whether its decimal mark is a point or a comma; where it does not, this throws.
std::vector<std::optional<double>> numbers(const Sheet& sheet, std::size_t column);

}  // namespace clpulse::bench
