#include "os/variables.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "os/message.hpp"

namespace clpulse {
namespace {

void warn_of(const char* name, const std::string& value, const std::string& expected) {
  say("ignoring " + std::string(name) + "='" + value + "': expected " + expected);
}

}  // namespace

std::optional<std::chrono::nanoseconds> parse_seconds(std::string_view text, bool allow_zero) {
  double seconds = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  const bool in_range = (seconds > 0 || (allow_zero && seconds == 0)) && seconds <= kMostSeconds;
  if (error != std::errc{} || stop != end || !in_range) return std::nullopt;
  return std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
}

std::string text_variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::optional<std::chrono::nanoseconds> seconds_variable(const char* name, bool allow_zero) {
  const std::string value = text_variable(name);
  const auto seconds = parse_seconds(value, allow_zero);
  if (!seconds && !value.empty()) warn_of(name, value, "a number of seconds, such as 2.5");
  return seconds;
}

std::string_view choice_variable(const char* name,
                                 std::initializer_list<std::string_view> choices) {
  const std::string value = text_variable(name);
  const auto* chosen = std::ranges::find(choices, value);
  if (chosen != choices.end()) return *chosen;
  if (!value.empty()) {
    std::string expected;
    for (const auto choice : choices)
      expected.append(expected.empty() ? "" : " or ").append(choice);
    warn_of(name, value, expected);
  }
  return *choices.begin();
}

bool switch_variable(const char* name) { return choice_variable(name, {"0", "1"}) == "1"; }

}  // namespace clpulse
