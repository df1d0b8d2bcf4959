// Seeing which bytes of an argument a launch changes.
//
// The argument is read before the launch, once all that could write it has ended. It is read again
// only when another command is about to use that memory, and that command's enqueue waits for this.
// So nothing else writes in between, and a launch whose result is never in question costs one read.
#pragma once

#include "check/snapshots.hpp"
#include "check/uses.hpp"

namespace clpulse::check {

struct Observation {
  enum class State : std::uint8_t { opening, open, closing, closed };

  explicit Observation(Use its_use) : use(std::move(its_use)) {}

  const Use use;
  /// False if another argument has the same memory, so that a change could be either's.
  bool teaches = true;
  std::atomic<State> state = State::opening;
  /// Something else may have written the memory.
  std::atomic<bool> spoiled = false;

  // These belong to the thread that is opening or closing it.
  std::vector<OperationPtr> earlier_writers;
  std::optional<SnapshotSource> source;
  std::unique_ptr<char[]> before;
};
using Observations = std::vector<ObservationPtr>;

// Under the tracker's lock.

/// Those of a launch's arguments that can be observed, if its kernel has the credit.
/// `evicted` gets those to abandon.
Observations plan_observations(Tracker& tracker, const Uses& uses, Observations& evicted);
/// Those of this memory that are not closed.
Observations observations_of(Tracker& tracker, const AllocationPtr& allocation, Range range);

// With no lock held.

/// Takes the first snapshots, before the launch is enqueued.
void open_observations(const Observations& planned, const core::Queue& queue);
/// The launch has been enqueued, or refused.
void start_observations(const Observations& planned, bool accepted);
/// Waits for the launch, and gives its access a footprint.
void close_observation(const ObservationPtr& observation);
/// The same with no waiting for the launch, and no result.
void abandon_observation(const ObservationPtr& observation);

}  // namespace clpulse::check
