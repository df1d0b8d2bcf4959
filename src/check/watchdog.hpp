// The checks' own thread, since the engine's may be the ones that hang. It runs while anything is
// pending, or the program is in a call or a callback.
//
// Thread safety: any thread, under any lock but the model's.
#pragma once

#include "check/findings.hpp"
#include "core/observer.hpp"

namespace clpulse::check {

/// Something that could hang, or that the checks hold back, has begun.
void wake_watchdog();
/// A command or a callback has ended, or a user event was set.
void note_progress();

/// A call or a callback of the program's that is under way. Only --hang-after uses it.
class Activity : public Link {
 public:
  enum class Type : std::uint8_t { call, build, callback };

  ~Activity() { end(); }

  /// For a callback, `its_actor` is its command.
  void begin(Type its_type, Actor its_actor) noexcept;
  void end() noexcept;
  /// Null when the wait is over.
  void set_wait(const core::Wait* its_wait) noexcept;

  // Under the watchdog's lock.

  Type type = Type::call;
  Actor actor;
  const core::Wait* wait = nullptr;
  /// On the watchdog's clock. A callback that makes calls is timed from its last.
  std::optional<Duration> seen_since;
  bool has_inner = false;
  bool reported = false;

 private:
  Activity* outer_ = nullptr;
  bool begun_ = false;
};

/// Reports what was found so far, and ends the process.
[[noreturn]] void end_hung_program();

}  // namespace clpulse::check
