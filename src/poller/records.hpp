// The poller's part of a command and of a queue. The owner embeds them in its own records. All of
// their state is under the engine's lock.
#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>

#include "common/guarded.hpp"
#include "common/intrusive.hpp"
#include "os/thread.hpp"
#include "poller/pacer.hpp"

namespace clpulse::poller {

struct State;
struct Watch;
class Track;

using Locked = LockedAccess<State>;
using Notify = void(CL_CALLBACK*)(cl_event event, cl_int status, void* data);

/// Counts the commands of one queue, from 1.
enum class Position : std::uint64_t { none = 0, last = UINT64_MAX };

/// Counts the callbacks of the process as they are registered. It wraps.
enum class Registration : std::uint32_t {};

constexpr bool earlier(Registration a, Registration b) {
  const auto distance = static_cast<std::uint32_t>(a) - static_cast<std::uint32_t>(b);
  return static_cast<std::int32_t>(distance) < 0;
}

/// How well a command's position tells when it ends, on an in-order queue.
enum class Placement : std::uint8_t {
  exact,
  overlapped,   ///< Commands that were enqueued during its call may be on either side of it.
  approximate,  ///< It was not seen enqueued, and may be ahead of any with an earlier position.
  out_of_turn,  ///< Not at all.
};

/// Why a command is watched.
enum class Interest : std::uint8_t {
  record,    ///< Its end may be noticed some milliseconds late.
  timing,    ///< Its end must be noticed promptly.
  progress,  ///< The same, and its queue is flushed for it.
};

/// A lane runs one callback at a time. An in-order queue is one lane; elsewhere each command is.
enum class Lane : std::uint8_t {
  free,
  busy,
  stalled,  ///< Busy with a callback that waits no longer wait for.
};

struct Callback {
  Notify notify = nullptr;
  void* data = nullptr;
  cl_int trigger = CL_COMPLETE;
  /// It came through clSetEventCallback, so the specification's rules for callbacks apply to it.
  bool from_opencl = false;
};

/// A Callback that was accepted. It is packed, because there may be millions.
struct Call {
  Call* next = nullptr;
  Notify notify = nullptr;  ///< Null once it has been handed to the driver.
  void* data = nullptr;
  Watch* watch = nullptr;
  Registration registration{};
  std::int8_t trigger = CL_COMPLETE;
  bool from_opencl = false;
  bool due = false;
  bool late = false;  ///< Registered when its command was already finished.

  Callback callback() const { return {notify, data, trigger, from_opencl}; }
};

/// A command, or a user event. Its link is for one of its track's lists.
struct Watch : Link {
  enum class Stage : std::uint8_t {
    unwatched,
    pending,   ///< Being polled. It may have ended already, and be waiting for its turn.
    finished,  ///< Its end was seen in turn, and its callbacks are due.
  };
  enum class Hint : std::uint8_t {
    none,
    armed,  ///< The driver has a callback of ours that has not come yet.
    spent,
    complete,  ///< It came, and stands in for a query. Only where the track awaits hints.
  };
  static constexpr std::uint32_t kMostCalls = (1U << 20) - 1;

  Watch(cl_event its_event, Track& its_track, Position its_position)
      : event(its_event), track(its_track), position(its_position) {}

  // These three need no lock.
  cl_event const event;
  Track& track;
  const Position position;

  Fifo<Call> calls;           ///< Due ones first.
  Registration registered{};  ///< Waits that began before this leave its callbacks out.
  cl_int status = CL_QUEUED;
  std::uint32_t undelivered : 20 = 0;
  Stage stage : 2 = Stage::unwatched;
  Placement placement : 2 = Placement::exact;
  Hint hint : 2 = Hint::none;
  Lane lane : 2 = Lane::free;
  bool eager : 1 = false;      ///< Someone's interest is more than a record.
  bool has_early : 1 = false;  ///< A callback awaits the submitted or running state.
  bool observed : 1 = false;   ///< Track::observe_end is owed.
  bool overtook : 1 = false;   ///< The last sweep saw it ended behind a pending command.

  bool ended() const { return status <= CL_COMPLETE; }
  bool finished() const { return stage == Stage::finished; }
};

/// How a command was seen to end.
struct ObservedEnd {
  Instant at;
  /// How many commands of its queue that do work had ended since the last look, and how many of
  /// those came before it.
  std::uint32_t together = 1;
  std::uint32_t index = 0;
  bool placed_exactly = true;  ///< The watch's own field needs the lock.
};

/// Tracks, by when each is next polled.
using Schedule = std::multimap<Instant, Track*>;

/// A queue's watched commands, or a set of events that have no queue. The owner implements the
/// functions, which are all that the poller knows of OpenCL.
class Track {
 public:
  struct Entry : Link {
    explicit Entry(Track* owner) : track(*owner) {}
    Track& track;
  };

  /// Throws std::bad_alloc.
  Track() {
    Schedule scratch;
    schedule_node = scratch.extract(scratch.emplace(kNever, this));
  }
  virtual ~Track() = default;

  // Called with no lock.

  /// The event's status. A query that fails counts as a failure with that code.
  virtual cl_int query(cl_event event) = 0;
  /// The driver's own wait, on events that have ended.
  virtual cl_int confirm(std::span<const cl_event> events) = 0;
  /// Has the driver call Engine::hint when the event ends.
  virtual bool request_hint(cl_event event) = 0;
  virtual void hand_to_driver(cl_event event, const Callback& callback) = 0;
  /// For observed commands and failed ones, before their completion callbacks, and for one of a
  /// track's commands at a time. It must be brief, and must not wait for the engine.
  virtual void observe_end(Watch& watch, cl_int status, const ObservedEnd& end) = 0;
  /// False for a marker, which takes no time. The lock is held.
  virtual bool does_work(const Watch& /*watch*/) const { return true; }
  virtual void invoke(Watch& watch, const Callback& callback, cl_int status) = 0;

  // Called with the lock. Those that are given it may drop it meanwhile.

  virtual void flush(Locked& state) = 0;
  /// The watch, and with it this track, must live from one of these to the other.
  virtual void retain(Watch& watch) = 0;
  virtual void release(Locked& state, Watch& watch) = 0;

  // The owner's to set.

  bool in_order = false;  ///< May change only while nothing is watched.
  /// Its events end only through Ledger::hurry, and need no other polling.
  bool signalled_by_hook = false;
  /// Whether the poller may ask for hints.
  bool hints_allowed = true;
  /// The owner arms a hint with each callback, and such a command is hardly ever asked about. The
  /// poller clears this if the hints fail to come.
  bool awaits_hints = false;
  /// Its queries may block. The poller sets this too, once it has seen one do so.
  bool may_block = false;
  /// Commands run strictly in order, although one can read complete before those ahead of it do.
  bool never_overtakes = false;
  /// On an in-order track, commands from here on wait for an unset user event.
  Position blocked_from = Position::last;

  // The poller's. They change often, so they share no cache line with the table of functions.

  alignas(kCacheLine) std::size_t size = 0;  ///< Watches in the lists below.
  std::size_t eager = 0;                     ///< Pending ones that are eager.
  std::size_t callbacks = 0;                 ///< Calls that have not returned.

  // Only the thread that visits it takes a watch out of the first three lists, other than into
  // `hot`.
  List<Watch> pending;   ///< In command order if in_order, else oldest first.
  List<Watch> hot;       ///< Not in_order: new, or likely to have changed.
  List<Watch> parked;    ///< Signalled by a hook.
  List<Watch> finished;  ///< With calls left to deliver.

  Entry in_active{this};
  Entry in_delivering{this};
  Entry in_pass{this};
  Schedule::node_type schedule_node;  ///< Empty while it is in the schedule.
  Schedule::iterator schedule_place;
  bool delete_after_pass = false;

  Call* lane_head = nullptr;  ///< in_order: the call that is ready or running.
  Fifo<Call> lane_calls;      ///< in_order: due calls behind that one.
  Lane lane = Lane::free;
  os::SignalMask callback_mask;

  Pacer pacer;
  Instant next_poll = kNever;
  Instant last_sweep;
  Instant last_query;  ///< Of the commands whose hints are awaited.
  /// The newest pass whose visit left no backlog of commands that may have ended.
  std::uint64_t last_full_visit = 0;
  Duration sweep_cost{};
  bool fresh = false;         ///< Not polled since it became busy.
  bool disturbed = false;     ///< A user event that it waits for was set since the last poll.
  bool flush_owed = false;    ///< Since the last poll.
  bool ever_flushed = false;  ///< Since it became busy.
  bool sweep_owed = false;
  bool sweep_awaited = false;    ///< in_order: a wait needs all that has ended, even out of turn.
  bool query_owed = false;       ///< Even where a hint is awaited.
  bool order_uncertain = false;  ///< The oldest command may not be the next to change.
  bool inserted_ahead = false;   ///< Of another pending command, since the last sweep began.
  bool hints_trusted = false;
  std::uint32_t hints_missed = 0;
  std::uint32_t hints_overdue = 0;  ///< In a row, of those that were awaited.

  bool head_is_blocked() const {
    return in_order && !pending.empty() && pending.front()->placement == Placement::exact &&
           pending.front()->position >= blocked_from;
  }
  bool needs_polling() const { return !pending.empty() || !hot.empty(); }
  bool in_stream() const { return pacer.streaming() && needs_polling(); }
  Lane lane_of(const Watch& watch) const { return in_order ? lane : watch.lane; }
  void set_lane_of(Watch& watch, Lane value) { in_order ? lane = value : watch.lane = value; }
};

}  // namespace clpulse::poller
