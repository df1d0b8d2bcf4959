// hang: what has made no progress for too long, followed to its cause. Only the watchdog's thread
// calls these.
#pragma once

#include "check/findings.hpp"
#include "core/observer.hpp"

namespace clpulse::check {

struct Stall {
  Duration now;   ///< On the watchdog's clock.
  Duration idle;  ///< Since anything in the process made progress.
  Duration limit;
};

/// A call or a callback that has passed the limit.
struct Stuck {
  Actor actor;
  Duration age;
  bool is_callback = false;
  core::CommandRef awaited;
};

/// The command or user event that best explains why the wait has not ended. It may be empty.
core::CommandRef first_awaited(const core::Wait& wait);

/// Whether a CPU device has taken a launch and not started it. POCL compiles the kernel then.
bool may_be_compiling_a_launch();

/// One report for each cause, of what has not been reported before. True if there was any.
bool report_hangs(const Stall& stall, const std::vector<Stuck>& stuck);

}  // namespace clpulse::check
