#pragma once

#include <string>
#include <vector>

#include "clpulse/tuning.hpp"

namespace clpulse::tune {

/// What a Tuning points to.
struct Record {
  std::vector<std::string> parameter_names;
  std::vector<Trial> trials;  ///< The winner is first.
  Match match = Match::exact;
  std::string origin = "the winner of this problem";
};

/// Text that stays on its line and cannot steer a terminal, cut to `most` bytes.
std::string one_line(std::string text, std::size_t most);

}  // namespace clpulse::tune
