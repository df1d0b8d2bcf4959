// The named ranges that are open on each thread. Any thread may call these.
#pragma once

#include "report/range_service.h"
#include "report/records.hpp"

namespace clpulse::report {

const clpulse_range_service& range_service();

/// The calling thread's innermost range and its number, as a Command has them. Empty if none.
std::pair<std::string_view, unsigned> current_range();
/// Gives those that are still open a span until now.
void end_open_ranges();

}  // namespace clpulse::report
