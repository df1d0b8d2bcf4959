// Everything that the engine's threads and its clients share.
//
// The engine's lock is the last in the order (core/model.hpp). It is never held across a call to
// the driver or to a callback, so a driver's thread may take it under the driver's own locks.
#pragma once

#include <condition_variable>
#include <cstdint>

#include "poller/drain.hpp"

namespace clpulse::poller {

/// Who does what among the engine's threads.
struct PoolState {
  std::size_t threads = 0;
  bool has_leader = false;
  std::uint64_t term = 0;  ///< Counts leaders, so that one that was replaced can tell.
  /// The leader is in a callback or in the driver, and may not be back soon.
  bool leader_away = false;
  std::uint64_t absences = 0;
  std::uint64_t risky_absences = 0;  ///< Those that the standby should stay awake for.
  Instant leader_wakes_at = kAtOnce;
  os::ThreadPlace client;  ///< Where the latest request was made.
  enum class Standby { none, parked, watching } standby = Standby::none;
  bool dismissed = false;
};

struct State {
  State(Clock clock, Duration patience) : ledger(clock), stalls(patience) {}

  void resume() {
    stopped = false;
    resume_at = kNever;
  }
  void notify_waiters() const {
    for (Waiter& waiter : waiters) {
      if (stopped || waiter.done()) waiter.changed.notify_one();
    }
  }

  Ledger ledger;
  List<Waiter> waiters;
  Stalls stalls;
  PoolState pool;

  std::uint64_t passes_begun = 0;
  std::uint64_t passes_ended = 0;
  /// The newest that met every track whose time had come, and left none with a backlog.
  std::uint64_t last_full_pass = 0;
  /// Calls that set a user event. Commands can end before such a call has told the ledger.
  std::uint64_t changes_begun = 0;
  std::uint64_t changes_ended = 0;
  /// User events whose failure is spreading through the driver, and how many ever began to.
  std::size_t failures_spreading = 0;
  std::uint64_t failures_begun = 0;

  /// No more driver calls are begun. Callbacks that are due are still delivered.
  bool stopped = false;
  /// When a stopped engine starts again by itself.
  Instant resume_at = kNever;
  std::size_t releasing = 0;
  /// Signalled, once stopped, when a pass, a release or a thread ends.
  std::condition_variable quieter;
};

/// What the calling thread is doing for the engine.
struct ThisThread {
  /// It makes OpenCL calls, so a hint that arrives on it was set off by one of them.
  bool is_client = false;
  /// It is one of ours, and must not wait for callbacks.
  bool is_ours = false;
  /// These two cannot sleep on the engine.
  bool is_polling = false;
  bool is_releasing = false;
  /// The callback that it is running.
  Call* call = nullptr;
  /// Of one of the engine's threads, once a callback has replaced the one that it started with.
  std::optional<os::SignalMask> mask;
};

inline ThisThread& this_thread() {
  thread_local ThisThread self;
  return self;
}

}  // namespace clpulse::poller
