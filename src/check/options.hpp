#pragma once

#include "check/kinds.hpp"
#include "os/clock.hpp"

namespace clpulse::check {

struct Options {
  Kinds kinds;
  /// A finding fails the program, and a hang ends it. False for `run --hang-after` alone.
  bool enforces = false;
  bool strict = false;
  std::optional<Duration> hang_after;
  std::string findings_file;
  std::size_t slot = 0;

  bool finds(Kind kind) const { return kinds[static_cast<std::size_t>(kind)]; }
  bool tracks_memory() const {
    return finds(Kind::race) || finds(Kind::host_memory) || finds(Kind::mapping) ||
           finds(Kind::lifetime);
  }
  bool tracks_handles() const { return tracks_memory() || (strict && finds(Kind::leak)); }
};

/// Set once, before any check runs. Never destroyed, since exit handlers still call OpenCL.
inline const Options* the_options = nullptr;
inline const Options& options() { return *the_options; }

}  // namespace clpulse::check
