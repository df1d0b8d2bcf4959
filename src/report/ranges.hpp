// The named ranges that are open on each thread. Any thread may call these.
#pragma once

#include "report/range_service.h"
#include "report/records.hpp"

namespace clpulse::report {

const clpulse_range_service& range_service();

/// Puts the command in the calling thread's innermost range, if there is one.
void assign_range(Command& command);
/// Gives those that are still open a span until now.
void end_open_ranges();

}  // namespace clpulse::report
