#include "sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>
#include <stdexcept>

namespace clpulse::bench {
namespace {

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

Sheet read_sheet(std::string_view text, std::string_view known_column) {
  std::istringstream input{std::string(text)};
  sheet::Reader reader(input, known_column);
  Sheet whole{reader.separator(), reader.header()};
  for (Row row; reader.next(row);) {
    if (row.cut == Row::Cut::inside_quotes)
      throw std::runtime_error(fmt::format("line {}: a quote is never closed", row.line));
    whole.rows.push_back(row);
  }
  return whole;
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
