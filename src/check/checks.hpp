#pragma once

#include "core/observer.hpp"

namespace clpulse::check {

/// The observer for `check` and --hang-after, or null if the environment asks for neither. It is
/// never destroyed.
core::Observer* make_checks();

}  // namespace clpulse::check
