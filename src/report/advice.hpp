#pragma once

#include "report/summary.hpp"

namespace clpulse::report {

struct Advice {
  Nanoseconds at_stake = 0;  ///< The most that following it could save.
  std::string text;
};

/// At most three, the largest stake first.
std::vector<Advice> advice_on(const Summary& summary);

}  // namespace clpulse::report
