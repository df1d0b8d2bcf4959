#pragma once

#include <vector>

#include "report/records.hpp"

namespace clpulse::report {

/// The time in which a device ran nothing, between its first command's start and its last one's
/// end. Commands may overlap and come in any order.
///
/// Memory is bounded, since old gaps are merged. The total stays exact unless a command arrives
/// thousands of commands late; it then takes its share of the merged gaps that it partly covers.
///
/// Thread safety: none.
class IdleTime {
 public:
  void add_busy(Nanoseconds started, Nanoseconds ended);
  Nanoseconds total() const;

 private:
  struct Gap {
    Nanoseconds from;
    Nanoseconds to;
    Nanoseconds idle;  ///< All of it, unless it is several gaps merged.

    Gap part(Nanoseconds part_from, Nanoseconds part_to) const;
  };

  void fill_gaps(Nanoseconds started, Nanoseconds ended);
  void merge_old_gaps();

  bool any_ = false;
  Nanoseconds first_ = 0;
  Nanoseconds last_ = 0;
  std::vector<Gap> gaps_;  ///< In order.
};

}  // namespace clpulse::report
