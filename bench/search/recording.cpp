#include "recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <stdexcept>

#include "sheet.hpp"

namespace clpulse::bench {
namespace {

constexpr std::string_view time_column = "time_ms";

/// The different ones among `values`, in order.
template <typename T>
std::vector<T> distinct(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// Makes an axis of a parameter's column, and appends each row's level to its code.
tune::Axis read_axis(const Sheet& sheet, std::size_t column, std::vector<std::uint64_t>& codes) {
  const std::vector<std::optional<double>> parsed = numbers(sheet, column);
  const std::string& name = sheet.header.cells[column];
  const std::size_t words = std::count(parsed.begin(), parsed.end(), std::nullopt);
  tune::Axis axis{.ordered = 2 * words <= parsed.size()};
  // A number stands for itself however it is spelled, and a name in whatever case.
  std::vector<std::pair<double, std::string>> cells;
  for (std::size_t i = 0; i < parsed.size(); ++i) {
    const auto& [line, row, cut] = sheet.rows[i];
    if (row[column].empty())
      throw std::runtime_error(fmt::format("line {}: {} is empty", line, name));
    if (axis.ordered && !parsed[i]) {
      throw std::runtime_error(fmt::format("line {}: {} is \"{}\", where other rows have a number",
                                           line, name, row[column]));
    }
    cells.emplace_back(parsed[i].value_or(0), parsed[i] ? "" : lower_case(row[column]));
  }
  const auto levels = distinct(cells);
  for (const auto& level : levels) axis.values.push_back(level.first);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const auto level = std::lower_bound(levels.begin(), levels.end(), cells[i]) - levels.begin();
    codes[i] = codes[i] * levels.size() + level;
  }
  return axis;
}

/// Whether the first `columns` cells tell every row from the others.
bool identifies_rows(const Sheet& sheet, std::size_t columns) {
  std::vector<std::vector<std::string>> starts;
  starts.reserve(sheet.rows.size());
  for (const Row& row : sheet.rows) {
    starts.push_back(row.cells);
    starts.back().resize(columns);
  }
  return columns > 0 && distinct(std::move(starts)).size() == sheet.rows.size();
}

std::vector<std::optional<double>> read_times(const Sheet& sheet, std::size_t column) {
  std::vector<std::optional<double>> times = numbers(sheet, column);
  for (std::size_t i = 0; i < times.size(); ++i) {
    const Row& row = sheet.rows[i];
    if (times[i] > 0.0 || lower_case(row.cells[column]) == "failed") continue;
    throw std::runtime_error(
        fmt::format(R"(line {}: {} is "{}", and must be a positive number or "failed")", row.line,
                    time_column, row.cells[column]));
  }
  return times;
}

}  // namespace

Recording read_recording(std::string_view text) {
  const Sheet sheet = read_sheet(text, time_column);
  const std::vector<std::string>& names = sheet.header.cells;
  if (sheet.rows.empty()) throw std::runtime_error("there are no rows below the header");
  if (names.size() < 2) throw std::runtime_error("there is no column for a parameter");

  std::map<std::string, std::size_t> columns;  // By name, so that their order makes no difference.
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (!columns.emplace(lower_case(names[column]), column).second) {
      throw std::runtime_error(
          fmt::format("line {}: two columns are named {}", sheet.header.line, names[column]));
    }
  }
  const std::size_t time_at = columns.at(std::string(time_column));
  const std::vector<std::optional<double>> row_times = read_times(sheet, time_at);
  const bool notes_follow = time_at + 1 < names.size() && identifies_rows(sheet, time_at);

  std::vector<tune::Axis> axes;
  std::vector<std::uint64_t> row_codes(sheet.rows.size());
  std::uint64_t room = std::numeric_limits<std::uint64_t>::max();
  for (const auto& [name, column] : columns) {
    if (column == time_at || (column > time_at && notes_follow)) continue;
    axes.push_back(read_axis(sheet, column, row_codes));
    room /= axes.back().values.size();
    if (room == 0) throw std::runtime_error("the parameters have over 2^64 combinations");
  }

  std::map<std::uint64_t, std::size_t> row_by_code;
  for (std::size_t i = 0; i < row_codes.size(); ++i) {
    const std::size_t first = row_by_code.emplace(row_codes[i], i).first->second;
    if (row_times[first] != row_times[i]) {
      throw std::runtime_error(fmt::format("lines {} and {} give one configuration two times",
                                           sheet.rows[first].line, sheet.rows[i].line));
    }
  }
  std::vector<std::uint64_t> codes;
  std::vector<std::optional<double>> times;
  double best = std::numeric_limits<double>::infinity();
  for (const auto& [code, row] : row_by_code) {
    codes.push_back(code);
    times.push_back(row_times[row]);
    best = std::min(best, row_times[row].value_or(best));
  }
  if (best == std::numeric_limits<double>::infinity()) {
    throw std::runtime_error("every configuration failed, so there is no best time");
  }
  return {{std::move(axes), std::move(codes)}, std::move(times), best};
}

}  // namespace clpulse::bench
