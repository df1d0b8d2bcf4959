// The engine's records. All are reached through the Ledger, under its lock.
#pragma once

#include <cstddef>
#include <cstdint>

#include "poller/intrusive.hpp"
#include "poller/pacer.hpp"
#include "poller/request.hpp"

namespace clpulse::poller {

struct Command;
struct Track;

/// One accepted Request.
struct Call {
  Call* next = nullptr;
  Notify notify = nullptr;
  void* data = nullptr;
  Command* command = nullptr;
  Ticket ticket{};
  Listener listener = Listener::callback;
  std::int8_t trigger = CL_COMPLETE;
  bool due : 1 = false;
  bool late : 1 = false;          ///< Registered when its command was already finished.
  bool release_only : 1 = false;  ///< Stands in for a callback where a command has none left.
};

/// An event with calls still to make. It holds one reference to the event.
struct Command : Link {
  static constexpr std::uint32_t kMostCalls = (1U << 20) - 1;

  cl_event event = nullptr;
  Command* same_bucket = nullptr;  ///< For the CommandTable.
  Track* track = nullptr;
  Fifo<Call> calls;  ///< Due ones first.
  Ticket order{};
  Ticket born{};  ///< Waits that began before this do not cover it.
  cl_int status = CL_QUEUED;
  std::uint32_t undelivered : 20 = 0;  ///< Calls that go through a lane or are on their way.
  bool order_known : 1 = false;
  bool gated : 1 = false;
  bool announced : 1 = false;
  bool eager : 1 = false;       ///< Someone wants to know promptly.
  bool has_early : 1 = false;   ///< A callback awaits the submitted or running state.
  bool has_inline : 1 = false;  ///< Has listeners that the polling thread tells.
  bool ending : 1 = false;      ///< Those are being told, and it is about to be finished.
  bool hint_tried : 1 = false;
  bool hint_armed : 1 = false;  ///< The driver has a callback of ours that has not come yet.
  bool overtook : 1 = false;    ///< The last sweep saw it ended behind a pending command.
  bool lane_busy : 1 = false;   ///< For a command that is its own lane.
  /// It has ended, but is pending again, so that a late callback keeps its place in the queue's
  /// order.
  bool reopened : 1 = false;

  bool finished() const { return status <= CL_COMPLETE && !reopened; }
};

static_assert(sizeof(Call) + sizeof(Command) <= 104,
              "a pending callback may cost 128 bytes in all");

/// One queue's commands, or all events that have no queue. Its link is for the list of tracks
/// that need polling.
struct Track : Link {
  cl_command_queue queue = nullptr;
  bool in_order = false;
  bool holds_queue = false;
  std::size_t size = 0;   ///< Commands in the lists below.
  std::size_t eager = 0;  ///< Unfinished ones that are eager.

  // Only the polling thread takes a command out of the first three lists, other than into `hot`.
  List<Command> pending;   ///< In command order if in_order, else oldest first.
  List<Command> hot;       ///< Not in_order: new, or likely to have changed.
  List<Command> parked;    ///< Announced user events.
  List<Command> finished;  ///< With calls left to deliver.

  Fifo<Call> lane;  ///< in_order: due calls behind the one that is ready or running.
  bool lane_busy = false;
  bool covers_off = false;  ///< A wait gave up on this queue's callbacks.

  Pacer pacer;
  Instant next_poll = kNever;
  Instant last_sweep;
  bool fresh = false;         ///< Not polled since it became busy.
  bool disturbed = false;     ///< A user event changed since the last poll.
  bool flush_owed = false;    ///< Since the last poll.
  bool ever_flushed = false;  ///< Since it became busy.
  bool sweep_owed = false;
  bool has_strays = false;  ///< The oldest command may not be the next to change.

  cl_event gate = nullptr;      ///< Holds every command that is still gated, if known.
  Ticket gate_moved{};          ///< Commands born before this may have been let go.
  bool has_leaky_gate = false;  ///< Holds a gated command that others can overtake.
  bool overtaking = false;      ///< And one of those others may be running.
  Duration sweep_cost{};

  bool hints_allowed = true;
  bool hints_trusted = false;
  std::uint32_t hints_missed = 0;

  bool head_is_gated() const {
    const Command* head = pending.front();
    return in_order && head != nullptr && head->gated && !earlier(head->born, gate_moved);
  }
  bool needs_polling() const { return !pending.empty() || !hot.empty(); }
};

}  // namespace clpulse::poller
