// What the checks keep with the core's records.
#pragma once

#include "check/findings.hpp"
#include "core/queue.hpp"

namespace clpulse::check {

struct Operation;

/// Kept with each of the program's commands and user events.
struct CommandNote : core::Note {
  Actor actor;
  /// Its place in the order of commands. Null if memory is not tracked, and for a user event.
  std::shared_ptr<Operation> operation;
  /// It was enqueued behind an unset user event, so that the program may have made it fail.
  bool was_blocked = false;
  std::atomic<bool> failure_noted = false;
  // Only the watchdog's thread uses these.
  bool hang_reported = false;
  std::optional<Duration> running_since;
};

/// Null for a command that was not seen enqueued.
inline CommandNote* note_of(const core::Command& command) {
  const core::Details* details = command.details();
  return details != nullptr ? static_cast<CommandNote*>(details->notes.at(options().slot).get())
                            : nullptr;
}

inline Actor actor_of(const core::Command& command) {
  const CommandNote* note = note_of(command);
  return note != nullptr ? note->actor : Actor{"extension", {}, command.queue().number};
}

}  // namespace clpulse::check
