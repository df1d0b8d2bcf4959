#include "report/table.hpp"

#include <algorithm>
#include <cmath>

#include "report/text.hpp"

namespace clpulse::report {
namespace {

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

std::size_t width_of(const std::string& text) {
  return text.size() - std::ranges::count_if(text, continues_character);
}

double ratio(Nanoseconds part, Nanoseconds whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Table::Table(std::string_view alignments, Line header)
    : alignments_(alignments), header_(std::move(header)) {}

void Table::add(Line line) { lines_.push_back(std::move(line)); }

std::string Table::text() const {
  std::vector<std::size_t> widths(alignments_.size());
  for (const Line& line : lines_) {
    for (std::size_t i = 0; i < line.size(); ++i)
      widths[i] = std::max(widths[i], width_of(line[i]));
  }
  for (std::size_t i = 0; i < header_.size(); ++i) {
    if (widths[i] != 0) widths[i] = std::max(widths[i], width_of(header_[i]));
  }
  std::string text;
  const auto put_line = [&](const Line& line) {
    text += '\n';
    for (std::size_t i = 0; i < line.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string padding(widths[i] - width_of(line[i]), ' ');
      text.append("  ").append(alignments_[i] == '<' ? line[i] + padding : padding + line[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
  };
  if (!header_.empty()) put_line(header_);
  for (const Line& line : lines_) put_line(line);
  return text;
}

std::string Table::section(std::string_view title) const {
  return lines_.empty() ? "" : fmt::format("\n{}{}", title, text());
}

std::string time_text(Nanoseconds time) {
  const auto value = static_cast<double>(time);
  if (time == 0) return "0";
  if (time < 1'000'000) return fmt::format("{:.2f} us", value / 1e3);
  if (time < 1'000'000'000) return fmt::format("{:.2f} ms", value / 1e6);
  return fmt::format("{:.3f} s", value / 1e9);
}

std::string bytes_text(double bytes) {
  if (bytes < 1e3) return fmt::format("{:.0f} B", bytes);
  if (bytes < 1e6) return fmt::format("{:.2f} kB", bytes / 1e3);
  if (bytes < 1e9) return fmt::format("{:.2f} MB", bytes / 1e6);
  return fmt::format("{:.2f} GB", bytes / 1e9);
}

std::string sizes_text(const Sizes& sizes) {
  Text text;
  put(text, sizes);
  return fmt::to_string(text);
}

std::string share_text(Nanoseconds part, Nanoseconds whole) {
  return whole > 0 ? fmt::format("{:.0f}%", 100 * ratio(part, whole)) : "";
}

std::string bar_text(Nanoseconds part, Nanoseconds whole) {
  constexpr double kWidth = 10;
  if (whole <= 0) return {};
  std::string bar(std::lround(kWidth * std::clamp(ratio(part, whole), 0.0, 1.0)), '#');
  return bar;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string name_text(std::string_view name) {
  constexpr std::size_t kLongest = 80;
  if (name.size() <= kLongest) return printable(name);
  // Generated names often differ only at their ends.
  std::size_t head = kLongest / 2;
  std::size_t tail = name.size() - kLongest / 2 + 3;
  while (head > 0 && continues_character(name[head])) --head;
  while (tail < name.size() && continues_character(name[tail])) ++tail;
  return printable(name.substr(0, head)) + "..." + printable(name.substr(tail));
}

}  // namespace clpulse::report
