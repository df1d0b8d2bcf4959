// Which stored winners may stand in for a problem that has none.
#pragma once

#include <string>
#include <vector>

#include "cache/stored_tuning.hpp"
#include "clpulse/tuning.hpp"

namespace clpulse::tune {

struct Neighbour {
  std::string configuration;
  Match match;
  std::string origin;
};

/// Those of the same code and device name, the nearest first and each configuration once. The same
/// shape comes first, whatever the driver. Between equals, the earlier of `known` does.
std::vector<Neighbour> nearest_winners(const store::Subject& wanted,
                                       const std::vector<store::Tuning>& known);

}  // namespace clpulse::tune
