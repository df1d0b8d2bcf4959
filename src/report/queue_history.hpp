#pragma once

#include <deque>

#include "common/guarded.hpp"
#include "core/queue.hpp"
#include "report/records.hpp"

namespace clpulse::report {

/// What explains why a queue's commands started when they did.
struct QueueHistory : core::Note {
  /// Locks the queue's history, which is made if it has none.
  class Access {
   public:
    Access(const core::Queue& queue, std::size_t slot);
    QueueHistory* operator->() const { return history_; }

   private:
    struct AllHistories {};
    Guarded<AllHistories>::Access lock_;
    QueueHistory* history_;
  };

  void add_flush(core::Position through);
  /// When the program first flushed the command, or zero. Earlier flushes may then be forgotten.
  Nanoseconds take_flush_of(core::Position position, bool in_order);

  /// When a wait for all of the queue returned, if no work has been enqueued since.
  Nanoseconds waited = 0;
  /// The latest of the commands that hold back all later ones.
  Readiness inherited;

 private:
  std::deque<std::pair<core::Position, Nanoseconds>> flushes_;
  core::Position flushed_through_{};
};

}  // namespace clpulse::report
