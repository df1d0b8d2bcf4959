// The checks' own thread, since the engine's may be the ones that hang. It runs while anything is
// pending.
#pragma once

#include "core/command.hpp"

namespace clpulse::check {

/// Something that could hang, or that --check holds back, has begun.
void wake_watchdog();

/// Spans a program's callback.
class RunningCallback : public Link {
 public:
  explicit RunningCallback(const core::Command& of);
  ~RunningCallback();

  const core::Command& command;
  Instant began;
  bool reported = false;
};

}  // namespace clpulse::check
