// Which commands cannot start, by the specification, because the program has not flushed them or
// what they wait for.
#pragma once

#include <deque>

#include "core/queue.hpp"

namespace clpulse::check {

/// Thread safety: none. It drops references to commands, so the caller needs a CriticalSection.
class UnflushedWork {
 public:
  void note_wait_list(core::Command& command, std::span<const core::CommandRef> wait_list);
  void forget_flushed();
  /// Whether any command waits for an unflushed one of another queue.
  bool crosses_queues() const { return !waits_.empty(); }

  /// What keeps the command from starting, which may be itself. Null if nothing does.
  const core::Command* missing_flush(const core::Command& command) const;
  /// One on another queue that the command at `position` needs. With `and_earlier`, also those
  /// needed by the commands before it on an out-of-order queue.
  const core::Command* unflushed_need(const core::Queue& queue, core::Position position,
                                      bool and_earlier = false) const;
  /// Any that another queue's command needs.
  const core::Command* any_unflushed_need() const;

 private:
  struct CrossQueueWait {
    core::CommandRef waiting;
    core::CommandRef needed;
  };
  std::deque<CrossQueueWait> waits_;
};

}  // namespace clpulse::check
