// --hang-after: what has been pending for too long, followed to its cause.
#pragma once

#include <string>
#include <vector>

#include "core/command.hpp"

namespace clpulse::check {

/// A report for each cause, of the commands that have passed the limit since the last call. Only
/// one thread may call it.
std::vector<std::string> describe_new_hangs(Instant now, Duration limit);
std::string describe_slow_callback(const core::Command& command, Duration running);

}  // namespace clpulse::check
