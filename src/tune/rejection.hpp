#pragma once

#include <exception>

#include "tune/bench.hpp"

namespace clpulse::tune {

/// What a build, a launch or the user's code threw, as the failure of a point. Points that fail
/// alike get the same words.
Rejected rejection_for(const std::exception& error);

}  // namespace clpulse::tune
