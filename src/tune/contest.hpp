#pragma once

#include <cstddef>
#include <optional>

#include "clpulse/tuner.hpp"
#include "tune/journal.hpp"
#include "tune/points.hpp"
#include "tune/race.hpp"

namespace clpulse::tune {

struct Contest {
  store::Winner description;  ///< The problem's name, shape and device.
  const Points& points;
  std::optional<std::size_t> baseline;  ///< Tried first, so that any budget includes it.
  const TuneOptions& options;
};

/// Goes on from what the journal holds until it has a winner. Each point that the search proposes
/// races the leader, and then the fastest few race each other for longer. Returns how many points
/// it ran. If none works, it erases the journal and throws Error with the reasons.
std::size_t hold(const Contest& contest, Bench& bench, Journal& journal);

}  // namespace clpulse::tune
