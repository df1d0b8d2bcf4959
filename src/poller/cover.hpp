#pragma once

#include <condition_variable>
#include <optional>

#include "poller/ledger.hpp"

namespace clpulse::poller {

/// The callbacks that a wait should outlast. Only commands watched before `began` count.
struct Scope {
  Ticket began{};
  /// With `everything_due`, whatever has ended on any queue. Otherwise `queue`'s commands: all of
  /// them, or, given `event`, that one and those up to `order` in an in-order queue.
  bool everything_due = false;
  cl_command_queue queue = nullptr;
  cl_event event = nullptr;
  std::optional<Ticket> order;
  /// For a driver whose waits pass over gated commands: leaves those out, `event` aside.
  bool skips_gated = false;

  bool includes(const Command& command) const;
  /// Whether a callback in this scope has yet to return.
  bool outstanding(Ledger& ledger) const;
};

/// A thread that waits for a scope. It lives on that thread's stack.
struct Cover : Link {
  Scope scope;
  Instant last_progress;
  std::condition_variable changed;
};

}  // namespace clpulse::poller
