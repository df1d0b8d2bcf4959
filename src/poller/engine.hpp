#pragma once

#include <atomic>
#include <span>

#include "poller/crew.hpp"

namespace clpulse::poller {

/// Tracks events, and delivers their callbacks under the promises.
///
/// Thread safety: every function may be called from any thread, callbacks included.
class Engine {
 public:
  struct Options {
    Clock clock = steady_now;
    /// A cover ends when no callback in it has returned for this long. Zero means no covers.
    Duration cover_patience = std::chrono::seconds(1);
    /// With false, nothing happens but through `poll` and `deliver`.
    bool threads = true;
  };

  /// What `watch` returns once the engine has stopped.
  static constexpr cl_int kStopped = 1;

  /// `driver` must outlive the engine. No thread starts before the first `watch`.
  Engine(const Driver& driver, const Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  /// Waits for running callbacks. Pending ones are dropped.
  ~Engine();

  /// Accepts a request, and keeps the event and its queue alive until it is served. Returns
  /// CL_SUCCESS, kStopped, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, or the driver's error.
  cl_int watch(const Request& request, const Placement& placement) noexcept;

  /// Sleeps until the event has ended, flushing its queue. Returns its status. It does not fail:
  /// where the engine cannot help, the calling thread polls.
  cl_int sleep_on(cl_event event, const Placement& placement) noexcept;

  /// The same, but sleeps until the engine itself has seen the end, and told earlier listeners.
  cl_int await_sighting(cl_event event, const Placement& placement) noexcept;

  /// A number later than every registration so far, to begin a Scope with.
  Ticket now() const { return Ticket{tickets_.load(std::memory_order_relaxed)}; }
  /// Whether anything was ever watched.
  bool used() const { return used_.load(std::memory_order_relaxed); }
  /// Waits for the callbacks in `scope`, for as long as they make progress. Does nothing on one of
  /// the engine's own threads. Returns false if it gave up.
  bool cover(const Scope& scope) noexcept;
  /// Polls everything, then covers the callbacks that are due.
  void cover_due() noexcept;
  /// The same with a limit. False if callbacks are still due, which gives no warning and turns no
  /// covers off.
  bool cover_due_within(Duration limit) noexcept;

  /// From within a callback: adds another behind those that are due in its lane, if there are any.
  bool follow_own_lane(Notify notify, void* data) noexcept;
  /// Adds a callback behind those of each queue's running command, as last polled, and counts them
  /// in `added` before any can run.
  void follow_running(Notify notify, void* data, std::atomic<std::size_t>& added) noexcept;

  /// Bracket the driver's clSetUserEventStatus.
  void begin_gate_change(cl_int status) noexcept;
  void end_gate_change(cl_event user_event, cl_int status) noexcept;
  Ticket gate_epoch() const { return Ticket{gate_epoch_.load()}; }

  /// The handle no longer means the queue that it did.
  void forget(cl_command_queue queue) noexcept;

  /// For exit: ends the engine's use of the driver, wakes sleepers, and with `hand_back` gives the
  /// callbacks still pending to the driver, since a destructor may yet wait for one.
  void stop(bool hand_back) noexcept;
  void resume() noexcept;
  bool stopped() { return state_.lock()->stopped; }

  /// By hand: one pass, which returns when the next is wanted, and one call if any is ready.
  Instant poll();
  bool deliver();

 private:
  static void CL_CALLBACK on_hint(cl_event event, cl_int status, void* engine);
  cl_int accept(Locked& state, const Request& request, const Placement& placement,
                Ledger::References& spare);
  void alert_and_unlock(Locked& state);
  bool await(Locked& state, const Scope& scope, std::uint64_t pass, Instant deadline);
  bool await_due(Locked& state, Instant deadline);

  const Driver& driver_;
  const Options options_;
  Guarded<State> state_;
  Poller poller_;
  Crew crew_;
  // Written under the lock, and read without it.
  std::atomic<std::uint32_t> tickets_ = 0;
  std::atomic<std::uint32_t> gate_epoch_ = 0;
  std::atomic<bool> used_ = false;
};

}  // namespace clpulse::poller
