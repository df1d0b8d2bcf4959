// Values as CSV and JSON have them. Nothing here depends on the locale.
#pragma once

#include <fmt/format.h>

#include "report/records.hpp"

namespace clpulse::report {

using Text = fmt::memory_buffer;

inline std::string_view view_of(const Text& text) { return {text.data(), text.size()}; }

inline void put(Text& text, std::string_view part) {
  const std::size_t size = text.size();
  text.resize(size + part.size());
  part.copy(text.data() + size, part.size());
}

template <std::integral Number>
void put(Text& text, Number number) {
  const fmt::format_int digits(number);
  put(text, {digits.data(), digits.size()});
}

/// Such as "64x8", or nothing.
void put(Text& text, const Sizes& sizes);

/// A CSV cell. What a spreadsheet would take for a formula gets an apostrophe in front.
struct Cell {
  std::string_view text;
};
void put(Text& text, Cell cell);

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
struct Quoted {
  std::string_view text;
};
void put(Text& text, Quoted quoted);

/// Microseconds, with three decimals.
struct Microseconds {
  Nanoseconds time;
};
void put(Text& text, Microseconds value);

template <typename... Parts>
void put_all(Text& text, const Parts&... parts) {
  (put(text, parts), ...);
}

/// For a terminal: control characters become question marks.
std::string printable(std::string_view text);

}  // namespace clpulse::report
