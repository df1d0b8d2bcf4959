#pragma once

#include "core/observer.hpp"

namespace clpulse::report {

/// The observer for --summary, --summary-csv, --csv and --trace, or null if the environment asks
/// for none. It is never destroyed.
core::Observer* make_recorder();

}  // namespace clpulse::report
