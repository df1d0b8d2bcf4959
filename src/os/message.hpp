#pragma once

#include <string_view>

namespace clpulse {

/// Writes "clpulse: TEXT" and a newline to standard error. One system call, so that lines from
/// several threads stay whole; it takes no lock, allocates nothing and keeps errno.
void say(std::string_view text) noexcept;
/// The same, unless standard error is a pipe that is full.
void say_unless_blocked(std::string_view text) noexcept;

}  // namespace clpulse
