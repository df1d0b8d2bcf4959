#pragma once

#include <map>

#include "report/records.hpp"

namespace clpulse::report {

/// Counts the ways of waiting that keep a device from working.
///
/// Thread safety: none.
class WaitingHabits {
 public:
  /// Takes timed commands, each queue's in their order.
  void add(const Command& command, const ProcessLabel* process);

  std::uint64_t launches = 0;
  /// Launches that the program waited for just before it enqueued another.
  std::uint64_t awaited_launches = 0;
  /// The device's idle time after those, less what the host's own work would still have caused.
  Nanoseconds awaited_cost = 0;

  std::uint64_t blocking_transfers = 0;
  Nanoseconds blocking_time = 0;

 private:
  struct Previous {
    bool is_launch = false;
    Nanoseconds started = 0;
    Nanoseconds ended = 0;
  };
  std::map<std::pair<const ProcessLabel*, unsigned>, Previous> by_queue_;
};

}  // namespace clpulse::report
