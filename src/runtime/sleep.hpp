#pragma once

#include <span>

#include "clpulse/command.hpp"
#include "runtime/pending.hpp"

namespace clpulse::runtime {

/// Sleeps until `count` of the events have ended. Returns false if it was cut short.
bool sleep_until_ended(std::span<Pending* const> events, std::size_t count,
                       const WaitOptions& options);

inline bool sleep_until_ended(Pending& event, const WaitOptions& options = {}) {
  Pending* const only = &event;
  return sleep_until_ended({&only, 1}, 1, options);
}

}  // namespace clpulse::runtime
