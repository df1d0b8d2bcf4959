// Everything that the engine's threads and its clients share.
//
// Lock order, for the whole project: the layer's failure gate, then any one lock of the layer or
// the library, then this one. Nothing is locked under this one, and it is never held across a call
// to the driver or to a listener, so a driver's thread may take it under the driver's own locks.
#pragma once

#include <condition_variable>
#include <cstdint>

#include "common/guarded.hpp"
#include "poller/cover.hpp"
#include "poller/ledger.hpp"

namespace clpulse::poller {

/// Who does what among the engine's threads.
struct Roster {
  std::size_t threads = 0;
  bool has_leader = false;
  std::uint64_t term = 0;        ///< Counts leaders, so that a deposed one can tell.
  std::uint64_t deliveries = 0;  ///< By leaders.
  bool leader_away = false;      ///< In a callback.
  Instant leader_wakes_at = kAtOnce;
  int clients_core = -1;  ///< Where the latest request was made.
  enum class Standby { none, parked, watching } standby = Standby::none;
  bool dismissed = false;
};

struct State {
  explicit State(Clock clock) : ledger(clock) {}

  void resume() {
    stopped = false;
    resume_at = kNever;
  }

  Ledger ledger;
  List<Cover> covers;
  bool due_covers_off = false;
  bool warned_of_cover = false;
  Roster roster;

  std::uint64_t passes_begun = 0;
  std::uint64_t passes_ended = 0;
  /// The last that left no backlog of commands that may have ended.
  std::uint64_t last_full_pass = 0;
  /// User events whose failure is spreading through the driver, and how many ever began to.
  std::size_t failing_gates = 0;
  std::uint64_t failed_gates = 0;

  /// No more driver calls are begun. Callbacks that are due are still delivered.
  bool stopped = false;
  /// When a stopped engine starts again by itself.
  Instant resume_at = kNever;
  std::size_t releasing = 0;
  /// Signalled, once stopped, when a pass, a release or a thread ends.
  std::condition_variable quieter;
};

using Locked = Guarded<State>::Access;

/// How the command that an inline listener is being told of was seen to end.
struct Sighting {
  Instant at;
  /// How many commands of its queue had ended since the last look, and its place among them.
  std::uint32_t together = 1;
  std::uint32_t index = 0;
};

/// What the calling thread is doing for the engine.
struct ThisThread {
  /// It makes OpenCL calls, so a hint that arrives on it was set off by one of them.
  bool is_client = false;
  /// It is one of the engine's, or otherwise must not wait for callbacks.
  bool is_ours = false;
  /// It is polling, and so cannot sleep on the engine.
  bool is_polling = false;
  bool is_releasing = false;
  Sighting sighting;
  /// The callback that it is running.
  Call* call = nullptr;
};

ThisThread& this_thread();

/// In an inline listener, when its command was seen to end. Elsewhere, the present.
inline Instant time_of_sighting() {
  return this_thread().sighting.at != kAtOnce ? this_thread().sighting.at : steady_now();
}

}  // namespace clpulse::poller
