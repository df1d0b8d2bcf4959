// When things happened in one run, for the promises that are about order.
#pragma once

#include "differential/plan.hpp"

namespace clpulse::differential {

/// Printed if the run put the two commands of a dropped dependency in order by another way.
inline constexpr const char* kOrderedAnywayLine = "differential: in this run they were ordered";

/// Readings of one counter that all threads share. Zero means never.
struct Interval {
  unsigned begin = 0;
  unsigned end = 0;
};

struct History {
  std::array<Interval, kMaxSteps> calls{};
  /// The callback that each step registered.
  std::array<Interval, kMaxSteps> callbacks{};
  /// For each `record_order` step, its place among those of its queue, from 1.
  std::array<unsigned, kMaxSteps> places{};
};

/// Fails the process unless in-order queues ran in order, and promises 4 and 8 were kept if they
/// are expected.
void check_history(const Plan& plan, const History& history);

}  // namespace clpulse::differential
