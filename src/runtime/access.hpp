#pragma once

#include "clpulse/queue.hpp"
#include "runtime/pending.hpp"

namespace clpulse::runtime {

/// The library's way into its public classes.
struct Access {
  static const std::shared_ptr<QueueState>& state(const Queue& queue) { return queue.state_; }
  static const std::shared_ptr<Pending>& pending(const Command& command);
  /// Makes `queue` wait for what `event` captures now.
  static void hold_back(const std::shared_ptr<QueueState>& queue, const Event& event);
};

}  // namespace clpulse::runtime
