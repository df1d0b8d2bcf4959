// What the checks of memory share, under one lock. No driver call is made while it is held.
#pragma once

#include "check/kernels.hpp"
#include "check/sources.hpp"
#include "common/guarded.hpp"
#include "os/process.hpp"

namespace clpulse::check {

struct Observation;
using ObservationPtr = std::shared_ptr<Observation>;

struct Tracker {
  Sources sources;
  Order order{[this](Place place) { sources.retired(place); }};
  MemoryMap memory;
  Kernels kernels;
  /// Oldest first. Each holds a handle, so the last reference must not go under the lock.
  std::vector<ObservationPtr> observations;

  /// For each chain, the newest command that may write memory that it does not name.
  std::unordered_map<std::uint32_t, OperationPtr> opaque_commands;
  /// The same for maps that did not block, which fill memory at an address of the driver's choice.
  std::unordered_map<std::uint32_t, OperationPtr> pending_maps;

  // These wait for user events to be set.
  std::vector<std::pair<AccessPtr, AccessPtr>> undecided_pairs;
  std::vector<AccessPtr> blocked_sources;
};

using LockedTracker = Guarded<Tracker>::Access;
inline LockedTracker lock_tracker() { return os::per_process<Guarded<Tracker>>().lock(); }

}  // namespace clpulse::check
