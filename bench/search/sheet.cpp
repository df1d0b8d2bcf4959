#include "sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

namespace clpulse::bench {
namespace {

std::string trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return std::string(text);
}

struct Split {
  std::vector<Row> rows;
  std::size_t unclosed_line = 0;  ///< Where a quote opens that never closes.
};

Split split(std::string_view text, char separator) {
  Split result;
  std::size_t line = 1;
  Row row{line, {}};
  std::string cell;
  bool quoted = false;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : '\n';
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    if (c == '\r' && next == '\n') continue;
    const bool line_end = c == '\n' || c == '\r';
    if (line_end) ++line;
    if (c == '"' && quoted && next == '"') {
      cell += text[++i];
    } else if (c == '"' && (quoted || trimmed(cell).empty())) {
      quoted = !quoted;
    } else if (quoted || (c != separator && !line_end)) {
      cell += c;
    } else {
      row.cells.push_back(trimmed(cell));
      cell.clear();
      if (!line_end) continue;
      if (!std::ranges::all_of(row.cells, &std::string::empty)) result.rows.push_back(row);
      row = {line, {}};
    }
  }
  if (quoted) result.unclosed_line = row.line;
  return result;
}

/// Gives each row the header's named columns, and makes sure that nothing else held anything.
void keep_named_columns(Sheet& sheet) {
  std::vector<std::string>& names = sheet.header.cells;
  for (Row& row : sheet.rows) {
    std::vector<std::string> kept;
    for (std::size_t i = 0; i < std::max(names.size(), row.cells.size()); ++i) {
      std::string cell = i < row.cells.size() ? std::move(row.cells[i]) : "";
      if (i < names.size() && !names[i].empty()) {
        kept.push_back(std::move(cell));
      } else if (!cell.empty()) {
        throw std::runtime_error(fmt::format(
            "line {}: \"{}\" is in column {}, which has no name in the header on line {}", row.line,
            cell, i + 1, sheet.header.line));
      }
    }
    row.cells = std::move(kept);
  }
  std::erase(names, "");
}

/// A finite number whose decimal mark is `mark`. The other mark may stand between thousands.
std::optional<double> number(std::string text, char mark) {
  const char grouping = mark == '.' ? ',' : '.';
  if (text.starts_with('+')) text.erase(0, 1);
  std::size_t end = std::min(text.find(mark), text.size());
  const std::size_t whole_digits = end;
  while (end > 4 && text[end - 4] == grouping) text.erase(end -= 4, 1);
  if (end != whole_digits && (end > 3 || text[0] == '0')) return std::nullopt;
  if (text.find(grouping) != std::string::npos) return std::nullopt;
  std::ranges::replace(text, mark, '.');
  double value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || *rest != '\0' || !std::isfinite(value)) return std::nullopt;
  return value;
}

}  // namespace

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

Sheet read_sheet(std::string_view text, std::string_view known_column) {
  if (text.find('\0') != std::string_view::npos) {
    throw std::runtime_error("it is UTF-16, a workbook or other binary data; save it as CSV UTF-8");
  }
  constexpr std::string_view byte_order_mark = "\ufeff";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());

  for (const char separator : {',', ';', '\t'}) {
    const auto [rows, unclosed_line] = split(text, separator);
    const auto header = std::ranges::find_if(rows, [&](const Row& row) {
      return std::ranges::any_of(
          row.cells, [&](const std::string& cell) { return lower_case(cell) == known_column; });
    });
    if (header == rows.end()) continue;
    if (unclosed_line != 0) {
      throw std::runtime_error(fmt::format("line {}: a quote is never closed", unclosed_line));
    }
    Sheet sheet{separator, *header, {header + 1, rows.end()}};
    keep_named_columns(sheet);
    return sheet;
  }
  throw std::runtime_error(
      fmt::format("no header has a column {} (between commas, semicolons or tabs)", known_column));
}

std::vector<std::optional<double>> numbers(const Sheet& sheet, std::size_t column) {
  std::vector<std::optional<double>> by_point;
  std::vector<std::optional<double>> by_comma;
  const Row* needs_point = nullptr;
  const Row* needs_comma = nullptr;
  const Row* ambiguous = nullptr;
  for (const Row& row : sheet.rows) {
    const std::string& cell = row.cells[column];
    const auto point = by_point.emplace_back(number(cell, '.'));
    const auto comma = by_comma.emplace_back(number(cell, ','));
    if (point == comma) continue;
    // Between commas, 1.234 has always meant a little over one.
    const bool plain = sheet.separator == ',' && cell.find(',') == std::string::npos;
    const Row*& example = !point ? needs_comma : !comma || plain ? needs_point : ambiguous;
    if (example == nullptr) example = &row;
  }
  if (needs_point != nullptr && needs_comma != nullptr) {
    throw std::runtime_error(fmt::format(
        R"(line {} has "{}" and line {} has "{}"; use one decimal mark)", needs_point->line,
        needs_point->cells[column], needs_comma->line, needs_comma->cells[column]));
  }
  if (needs_point == nullptr && needs_comma == nullptr && ambiguous != nullptr) {
    throw std::runtime_error(fmt::format(
        "line {}: the mark in \"{}\" may stand for decimals or for thousands; save the column "
        "without thousands separators, and with other than three decimals",
        ambiguous->line, ambiguous->cells[column]));
  }
  return needs_comma != nullptr ? by_comma : by_point;
}

}  // namespace clpulse::bench
