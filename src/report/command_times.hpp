#pragma once

#include "core/observer.hpp"
#include "report/records.hpp"

namespace clpulse::report {

/// The ending must have times.
inline CommandTimes on_hosts_clock(const core::Ending& ending, const Readiness& ready) {
  const auto on_host = [&](cl_ulong time) {
    return static_cast<Nanoseconds>(time) - ending.clock_offset;
  };
  const Timestamps& times = *ending.times;
  return {on_host(times.queued), on_host(times.submitted), on_host(times.started),
          on_host(times.ended), ready};
}

/// Leaves only what held the command back.
inline void drop_idle_causes(Readiness& ready, Nanoseconds started) {
  // A device's times on the host's clock may be this far out.
  constexpr Nanoseconds kClockTolerance = 20'000;
  if (ready.flushed > started + kClockTolerance) ready.flushed = 0;
  if (ready.unblocked < ready.enqueued) ready.unblocked = 0;
  if (ready.dependencies_ended < ready.enqueued) ready.dependencies_ended = 0;
}

}  // namespace clpulse::report
