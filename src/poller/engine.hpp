#pragma once

#include <atomic>

#include "poller/thread_pool.hpp"

namespace clpulse::poller {

/// Tracks commands, and delivers their callbacks under the promises.
///
/// Thread safety: every function may be called from any thread, callbacks included. Those that
/// take the lock as an argument need it held. Those that sleep drop it meanwhile.
class Engine {
 public:
  struct Options {
    Clock clock = steady_now;
    /// A drain gives up when no callback in it has returned for this long. Zero means no drains.
    Duration patience = std::chrono::seconds(1);
    /// With false, nothing happens but through `poll` and `deliver`.
    bool threads = true;
  };

  /// What `add_callback` returns once the engine has stopped.
  static constexpr cl_int kStopped = 1;

  /// No thread starts before something is watched.
  explicit Engine(const Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  /// Waits for running callbacks. Pending ones are dropped.
  ~Engine();

  Locked lock() { return state_.lock(); }
  /// Sees that a thread attends to what the caller has scheduled or made ready.
  void alert_and_unlock(Locked& state);

  // Alert after these three.

  void watch(Locked& state, Watch& watch, Interest interest);
  /// Returns CL_SUCCESS, kStopped, CL_OUT_OF_HOST_MEMORY or CL_OUT_OF_RESOURCES.
  cl_int add_callback(Locked& state, Watch& watch, const Callback& callback);
  /// The driver says that the command has ended.
  static void hint(Locked& state, Watch& watch, cl_int status);

  /// These bracket the driver's clSetUserEventStatus.
  static void begin_user_event_change(Locked& state, cl_int status);
  static void end_user_event_change(Locked& state, cl_int status);

  /// Sleeps until the command is seen to end, flushing its queue. Returns false, sooner, where the
  /// engine cannot help. The thread can be cancelled meanwhile.
  bool sleep_on(Locked& state, Watch& watch);

  /// A number later than every registration so far, to begin a Scope with.
  Registration now() const { return Registration{registrations_.load(std::memory_order_relaxed)}; }
  /// Waits for the callbacks in `scope`, for as long as they make progress. Does nothing on one of
  /// our own threads. Returns false, after a warning, if it gave up.
  bool drain(Locked& state, const Scope& scope);

  /// The commands up to `through` have ended. If the poller is far behind with them, waits briefly
  /// for it, so that their records do not pile up.
  void catch_up(Locked& state, Track& track, Position through);

  enum class Search {
    bounded,   ///< Takes a fixed time at most, however much is pending.
    thorough,  ///< Asks about every command.
    records,   ///< As bounded, but for commands with no callback too, and it drains nothing.
  };
  /// Polls, and then drains the callbacks of all commands that have ended. Returns false if it gave
  /// up, or if `limit` passed first. Only the latter leaves no mark on the callbacks.
  bool drain_due(Locked& state, Search search, Duration limit = std::chrono::hours(24));
  /// Says once in the process that a wait gave up.
  void warn_of_giving_up(Locked& state);

  /// For exit: ends the engine's use of the driver, and wakes sleepers. With `hand_over`, it gives
  /// pending callbacks to the driver, since a destructor may yet wait for one. If any must stay, or
  /// with `still_wanted`, the engine starts again unless the process ends soon.
  void stop(bool hand_over, bool still_wanted);
  void resume();

  /// By hand: one pass, which returns when the next is wanted, and one call if any is ready.
  Instant poll();
  bool deliver();

 private:
  bool ensure_thread(Locked& state, const Track& track);
  static bool await_user_event_changes(Locked& state, Duration limit);
  bool await(Locked& state, const Scope& scope, std::uint64_t pass, Duration limit, bool drains);

  const Options options_;
  Guarded<State> state_;
  ThreadPool pool_;
  // Written under the lock, and read without it.
  alignas(kCacheLine) std::atomic<std::uint32_t> registrations_ = 0;
  std::atomic<bool> warned_ = false;
};

}  // namespace clpulse::poller
