// What a Tuner and `clpulse tune` say to each other, over one os::LineSocket for each tuning. The
// two may be of different releases, so each ignores a line or a last field that it does not know.
//
//   tuning ID LABEL             to the command, which answers with:
//   failed POINT REASON           for each point that hung or crashed in an earlier start,
//   resumed SECONDS               if an earlier start worked on the problem, and for how long,
//   go
//   begin POINT SECONDS NAME    to the command, before each build and each run
//   end WORKED                  after it. WORKED is 1 for a run that gave the right results.
#pragma once

#include <charconv>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "cache/stored_tuning.hpp"

namespace clpulse::tune::protocol {

inline constexpr const char* kSocketVariable = "CLPULSE_TUNE_SOCKET";
/// As "2/4".
inline constexpr const char* kPartVariable = "CLPULSE_TUNE_PART";

/// A line's fields, which are parted by tabs.
class Line {
 public:
  explicit Line(std::string_view text) {
    for (const auto field : std::views::split(text, '\t'))
      fields_.emplace_back(field.begin(), field.end());
  }
  /// Empty past the last.
  std::string operator[](std::size_t i) const { return i < fields_.size() ? fields_[i] : ""; }
  double number(std::size_t i) const {
    const std::string text = (*this)[i];
    double value = 0;
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  }

 private:
  std::vector<std::string> fields_;
};

inline std::optional<store::Part> parse_part(std::string_view text) {
  constexpr std::int64_t most_parts = 1'000'000;
  store::Part part{0, 0};
  const char* slash = std::from_chars(text.begin(), text.end(), part.number).ptr;
  const bool whole = slash != text.end() && *slash == '/' &&
                     std::from_chars(slash + 1, text.end(), part.count).ptr == text.end();
  const bool valid = whole && part.number >= 1 && part.number <= part.count;
  return valid && part.count <= most_parts ? std::optional(part) : std::nullopt;
}

}  // namespace clpulse::tune::protocol
