// Settings from the environment. A process with raised privileges sees none. A bad value gives one
// warning and counts as unset, because a setting must never stop the program that we live in.
#pragma once

#include <chrono>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace clpulse {

/// The longest time that a setting may name: a year.
inline constexpr double kMostSeconds = 365.0 * 24 * 3600;

/// A decimal number of seconds, with a point in any locale, up to kMostSeconds.
std::optional<std::chrono::nanoseconds> parse_seconds(std::string_view text, bool allow_zero);

/// Empty if unset.
std::string text_variable(const char* name);
std::optional<std::chrono::nanoseconds> seconds_variable(const char* name, bool allow_zero);
/// One of `choices`. The first is the default.
std::string_view choice_variable(const char* name, std::initializer_list<std::string_view> choices);
bool switch_variable(const char* name);

}  // namespace clpulse
