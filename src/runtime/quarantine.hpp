#pragma once

#include "runtime/owned.hpp"

namespace clpulse::runtime {

/// For drivers with Quirks::fragile_failures, which abort if a failing command's event is gone:
/// keeps the reference until the command is complete or has long been failed. It never waits.
void release_when_safe(Owned<cl_event> event) noexcept;

}  // namespace clpulse::runtime
