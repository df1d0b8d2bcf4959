#include "analysis/sheet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <span>
#include <stdexcept>

namespace clpulse::sheet {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{1} << 20;
constexpr std::size_t kLongestRow = std::size_t{1} << 20;

std::string_view trimmed(std::string_view text) {
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  for (std::size_t before = 0; before != text.size() && !text.empty();) {
    if (is_plain(text.front()) && is_plain(text.back())) break;
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\u00a0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && rest == text.end() ? std::optional(value) : std::nullopt;
}

// Digits in groups of three, with one kind of mark between them.
std::optional<std::int64_t> parse_grouped(std::string_view text) {
  for (const std::string_view mark : {",", ".", " ", "'", "\u2019", "\u00a0", "\u202f"}) {
    std::string digits(text);
    std::size_t end = digits.size();
    while (end > 3 + mark.size() && digits.compare(end - 3 - mark.size(), mark.size(), mark) == 0)
      digits.erase(end -= 3 + mark.size(), mark.size());
    if (end <= 3 && !text.starts_with('0') && digits.size() != text.size()) {
      if (const auto value = parse_whole<std::int64_t>(digits)) return value;
    }
  }
  return parse_whole<std::int64_t>(text);
}

}  // namespace

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::optional<Integer> integer_in(std::string_view cell) {
  if (const auto plain = parse_whole<std::int64_t>(cell)) return Integer{*plain};
  if (cell.starts_with('+') || cell.starts_with('\'')) cell.remove_prefix(1);
  if (const auto grouped = parse_grouped(cell)) {
    const bool doubtful = cell.size() <= 7 && (cell.ends_with(".000") || cell.ends_with(",000"));
    return Integer{*grouped, false, doubtful ? cell[cell.size() - 4] : '\0'};
  }
  if (cell.find_first_of("eE") != std::string_view::npos) {
    std::string text(cell);
    std::ranges::replace(text, ',', '.');
    const auto value = parse_whole<double>(text);
    if (value && std::abs(*value) < 9e18) return Integer{std::llround(*value), true};
    return std::nullopt;
  }
  const std::size_t mark = cell.find_last_not_of('0');
  if (mark == std::string_view::npos || (cell[mark] != '.' && cell[mark] != ','))
    return std::nullopt;
  const auto whole = parse_grouped(cell.substr(0, mark));
  return whole ? std::optional(Integer{*whole}) : std::nullopt;
}

Reader::Reader(std::istream& input, std::string_view known_column) : input_(&input) {
  if (!refill())
    throw std::runtime_error(
        fmt::format("it is empty, so no header has a column {}", known_column));
  if (block_.substr(0, 256).find('\0') != std::string::npos) {
    throw std::runtime_error("it is UTF-16, a workbook or other binary data; save it as CSV UTF-8");
  }
  constexpr std::string_view kByteOrderMark = "\ufeff";
  if (block_.starts_with(kByteOrderMark)) block_.erase(0, kByteOrderMark.size());
  input_ = nullptr;
  if (!find_header(known_column)) {
    throw std::runtime_error(fmt::format(
        "no header has a column {} (between commas, semicolons or tabs)", known_column));
  }
  input_ = &input;
  header_.line = raw_.line;
  for (const std::string& name : std::span(raw_.cells).first(count_)) {
    is_named_.push_back(!name.empty());
    if (!name.empty()) header_.cells.push_back(name);
  }
}

bool Reader::find_header(std::string_view known_column) {
  for (const char separator : {',', ';', '\t'}) {
    separator_ = separator;
    place_ = 0;
    line_ = 1;
    while (split_row()) {
      if (std::ranges::any_of(std::span(raw_.cells).first(count_), [&](const std::string& cell) {
            return lower_case(cell) == known_column;
          })) {
        return true;
      }
    }
  }
  return false;
}

bool Reader::refill() {
  if (input_ == nullptr) return false;
  block_.resize(kBlockBytes);
  input_->read(block_.data(), kBlockBytes);
  if (input_->bad()) throw std::runtime_error(fmt::format("line {}: it cannot be read", line_));
  block_.resize(input_->gcount());
  place_ = 0;
  return !block_.empty();
}

bool Reader::peek_is(char letter) {
  return (place_ < block_.size() || refill()) && block_[place_] == letter;
}

bool Reader::split_row() {
  raw_.line = line_;
  raw_.cut = Row::Cut::no;
  has_line_end_ = false;
  count_ = 0;
  std::size_t length = 0;
  bool quoted = false;
  const auto begin_cell = [&] {
    if (count_ == raw_.cells.size()) raw_.cells.emplace_back();
    raw_.cells[count_].clear();
    return &raw_.cells[count_++];
  };
  if (place_ == block_.size() && !refill()) return false;
  std::string* cell = begin_cell();
  while (!has_line_end_ && (place_ < block_.size() || refill())) {
    const auto rest = std::string_view(block_).substr(place_);
    const auto* special = std::find_if(rest.begin(), rest.end(), [&](char letter) {
      return letter == separator_ || letter == '"' || letter == '\n' || letter == '\r' ||
             letter == '\0';
    });
    const auto plain = static_cast<std::size_t>(special - rest.begin());
    cell->append(rest.substr(0, plain));
    place_ += plain;
    length += plain + 1;
    if (length > kLongestRow && input_ != nullptr) {
      throw std::runtime_error(fmt::format(
          "line {}: {}", raw_.line, quoted ? "a quote is never closed" : "it is over 1 MB long"));
    }
    if (special == rest.end()) continue;
    const char letter = block_[place_++];
    if (letter == '\0' && input_ != nullptr)
      throw std::runtime_error(fmt::format("line {}: it holds binary data", line_));
    if (letter == '\n' || letter == '\r') {
      if (letter == '\r' && peek_is('\n')) ++place_;
      ++line_;
      has_line_end_ = !quoted;
      if (quoted) *cell += '\n';
    } else if (letter == '"' && quoted && peek_is('"')) {
      *cell += block_[place_++];
    } else if (letter == '"' && (quoted || trimmed(*cell).empty())) {
      quoted = !quoted;
    } else if (letter == separator_ && !quoted) {
      cell = begin_cell();
    } else {
      *cell += letter;
    }
  }
  if (quoted) raw_.cut = Row::Cut::inside_quotes;
  for (std::string& each : std::span(raw_.cells).first(count_)) {
    if (const std::string_view kept = trimmed(each); kept.size() != each.size())
      each = std::string(kept);
  }
  return true;
}

bool Reader::next(Row& row) {
  do {
    if (!split_row()) return false;
  } while (std::ranges::all_of(std::span(raw_.cells).first(count_), &std::string::empty));
  if (raw_.cut == Row::Cut::inside_quotes && line_ != raw_.line)
    throw std::runtime_error(fmt::format("line {}: a quote is never closed", raw_.line));

  row.cells.resize(header_.cells.size());
  std::size_t filled = 0;
  for (std::size_t i = 0; i < count_; ++i) {
    if (i < is_named_.size() && is_named_[i]) {
      row.cells[filled++].swap(raw_.cells[i]);
    } else if (!raw_.cells[i].empty()) {
      throw std::runtime_error(
          fmt::format("line {}: \"{}\" is in column {}, which has no name in the header on line {}",
                      raw_.line, raw_.cells[i], i + 1, header_.line));
    }
  }
  for (std::string& missing : std::span(row.cells).subspan(filled)) missing.clear();
  row.line = raw_.line;
  row.cut = raw_.cut;
  if (row.cut == Row::Cut::no && !has_line_end_ && row.cells.back().empty())
    row.cut = Row::Cut::before_last_cell;
  return true;
}

}  // namespace clpulse::sheet
