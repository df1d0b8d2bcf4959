#pragma once

#include <string>
#include <vector>

#include "clpulse/tuning.hpp"

namespace clpulse::tune {

/// What a Tuning points to.
struct Record {
  std::vector<std::string> parameter_names;
  std::vector<Trial> trials;  ///< The winner is first.
};

}  // namespace clpulse::tune
