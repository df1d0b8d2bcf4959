#include "report/text.hpp"

#include <algorithm>
#include <charconv>

namespace clpulse::report {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7F; }

// The length of the UTF-8 sequence of two bytes or more at the front, or 0 if it is malformed.
std::size_t sequence_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3F);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF) ? 0 : length;
}

// Passes UTF-8 through, and gives each ASCII character to `put_ascii`.
template <typename PutAscii>
void put_as_utf8(Text& text, std::string_view rest, PutAscii put_ascii) {
  while (!rest.empty()) {
    std::size_t length = 1;
    if (static_cast<unsigned char>(rest[0]) < 0x80) {
      put_ascii(rest[0]);
    } else {
      length = sequence_length(rest);
      put(text, length != 0 ? rest.substr(0, length) : "\xEF\xBF\xBD");
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

}  // namespace

void put(Text& text, const Sizes& sizes) {
  std::size_t dimensions = sizes.size();
  while (dimensions != 0 && sizes[dimensions - 1] == 0) --dimensions;
  for (std::size_t i = 0; i < dimensions; ++i) put_all(text, i == 0 ? "" : "x", sizes[i]);
}

void put(Text& text, Cell cell) {
  // Where the decimal mark is a comma, spreadsheets also split at semicolons.
  const bool quoted = std::ranges::any_of(
      cell.text, [](char c) { return c == ',' || c == ';' || c == '"' || is_control(c); });
  const std::size_t first = cell.text.find_first_not_of(' ');
  if (quoted) text.push_back('"');
  if (first != std::string_view::npos &&
      std::string_view("=+-@\t\r\n").find(cell.text[first]) != std::string_view::npos) {
    text.push_back('\'');
  }
  put_as_utf8(text, cell.text, [&](char c) {
    if (c == '"') text.push_back('"');
    text.push_back(c);
  });
  if (quoted) text.push_back('"');
}

void put(Text& text, Quoted quoted) {
  text.push_back('"');
  put_as_utf8(text, quoted.text, [&](char c) {
    if (is_control(c)) return put(text, fmt::format("\\u{:04x}", static_cast<int>(c)));
    if (c == '"' || c == '\\') text.push_back('\\');
    text.push_back(c);
  });
  text.push_back('"');
}

void put(Text& text, Microseconds value) {
  const Nanoseconds time = std::max<Nanoseconds>(value.time, 0);
  // Every span has two of these, so the digits are written in place.
  constexpr std::size_t kLongest = 24;
  const std::size_t size = text.size();
  text.resize(size + kLongest);
  char* point = std::to_chars(&text[size], text.end(), time / 1000).ptr;
  const char* end = std::to_chars(point, text.end(), 1000 + time % 1000).ptr;
  *point = '.';  // In place of the 1 that kept the leading zeros.
  text.resize(end - text.begin());
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, is_control, '?');
  return result;
}

}  // namespace clpulse::report
