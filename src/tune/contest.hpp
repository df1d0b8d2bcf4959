#pragma once

#include <cstddef>
#include <optional>

#include "clpulse/tuner.hpp"
#include "tune/journal.hpp"

namespace clpulse::tune {

struct Contest {
  std::string name;
  std::optional<std::size_t> baseline;  ///< Tried first, so that any budget includes it.
  const TuneOptions& options;
  store::Part part;
};

/// Whether hold() has anything to do.
bool needs_contest(const Journal& journal, store::Part part);

/// Goes on from what the open journal holds until it has a winner. Each point that the search
/// proposes races the leader, and then the fastest few race each other for longer. Returns how many
/// points it ran. If none works, it erases the journal and throws Error with the reasons.
///
/// For one part of the space it finds that part's leader. Whoever finds all parts finished races
/// their leaders, and only then is there a winner. If nothing in the part works, the journal
/// is left with another point that does.
std::size_t hold(const Contest& contest, Bench& bench, Journal& journal);

}  // namespace clpulse::tune
