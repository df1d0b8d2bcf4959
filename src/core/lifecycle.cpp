#include "core/lifecycle.hpp"

#include <bit>
#include <cstdlib>

#include "core/after_callbacks.hpp"
#include "core/model.hpp"

namespace clpulse::core {
namespace {

// Each renewal takes memory for good, so after these they get ever rarer.
constexpr std::uint64_t kFreeRenewals = 256;

enum class ExitRole : std::uint8_t { unknown, none, stopped_engine };
thread_local ExitRole exit_role = ExitRole::unknown;

// Every registration writes it, so it has a cache line to itself.
struct alignas(kCacheLine) Uses : std::atomic<std::uint64_t> {};
Uses uses;

void let_due_work_run() {
  const poller::ThisThread& self = poller::this_thread();
  if (self.is_polling || self.is_releasing) return;
  Locked state = lock();
  if (self.call != nullptr) {  // A callback that calls exit never returns.
    self.call->watch->track.set_lane_of(*self.call->watch, poller::Lane::stalled);
  }
  if (!engine().drain_due(state, poller::Engine::Search::thorough))
    engine().warn_of_giving_up(state);
  state.unlock();
  await_deferred_work();
}

// exit destroys its thread's thread-local objects before it runs any handler, so this lets due
// callbacks run while all of the program's static objects are still alive.
struct AheadOfExitHandlers {
  ~AheadOfExitHandlers() { let_due_work_run(); }
};

void stop_at_exit() {
  exit_role = ExitRole::stopped_engine;
  if (lock()->stopped) return;
  let_due_work_run();
  Locked state = lock();
  const bool has_listeners = tables(state).listeners != 0;
  state.unlock();
  engine().stop(true, has_listeners);
}

}  // namespace

void prepare_engine() {
  if (exit_role != ExitRole::none) [[unlikely]] {
    if (exit_role == ExitRole::unknown && os::is_main_thread())
      thread_local AheadOfExitHandlers ahead;
    resume_if_exiting();
    exit_role = ExitRole::none;
  }
  // A lost count does no harm. The library sees no builds, and nobody sees a first launch compile.
  const std::uint64_t use = uses.load(std::memory_order_relaxed) + 1;
  uses.store(use, std::memory_order_relaxed);
  if (std::has_single_bit(use)) [[unlikely]] {
    std::atexit(stop_at_exit);
  }
}

// Only the exiting thread restarts the engine: others could keep exit from ever finishing.
void resume_if_exiting() {
  if (exit_role != ExitRole::stopped_engine) return;
  exit_role = ExitRole::none;
  engine().resume();
  std::atexit(stop_at_exit);
}

void renew_exit_handler() {
  static std::atomic<std::uint64_t> renewals = 0;
  if (uses == 0) return;
  const std::uint64_t count = ++renewals;
  if (count <= kFreeRenewals || std::has_single_bit(count)) std::atexit(stop_at_exit);
}

}  // namespace clpulse::core
