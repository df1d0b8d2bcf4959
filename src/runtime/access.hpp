#pragma once

#include "clpulse/queue.hpp"
#include "runtime/pending.hpp"

namespace clpulse::runtime {

/// The process's, whatever this thread's current one is.
const Queue& default_queue();

/// The library's way into its public classes.
struct Access {
  static const std::shared_ptr<QueueState>& state(const Queue& queue) { return queue.state_; }
  static const std::shared_ptr<Pending>& pending(const Command& command);
  /// Makes `queue` wait for what `event` captures now.
  static void hold_back(const std::shared_ptr<QueueState>& queue, const Event& event);
  /// An event that keeps what `event` captures now, and cannot be recorded.
  static Event snapshot(const Event& event);
  /// Tells `listener` how the work that `event` captures now has ended.
  static void listen(const Event& event, Pending::Listener listener);
};

}  // namespace clpulse::runtime
