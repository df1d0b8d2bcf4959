// What the checks share. Any thread may call these.
#pragma once

#include <optional>
#include <string>

#include "core/queue.hpp"

namespace clpulse::check {

/// Set once, before any check runs.
struct Options {
  bool check = false;
  std::optional<Duration> hang_after;
  std::size_t slot = 0;
};
inline Options options;

/// Kept with each of the program's commands and user events.
struct CommandNote : core::Note {
  std::string kernel;
  bool hang_reported = false;  ///< Only the watchdog's thread uses it.
};

/// Null for a command that was not seen enqueued.
CommandNote* note_of(const core::Command& command);
/// Such as "kernel 'blur'" or "read_buffer".
std::string description_of(const core::Command& command);

/// Something that makes --check fail. Equal texts are counted together.
void add_finding(const std::string& text);
/// Prints the findings and the leaked events, and fails the process if --check found any.
void give_verdict(int programs_status);
/// Reports what was found so far, and ends the process.
[[noreturn]] void end_hung_program();

}  // namespace clpulse::check
