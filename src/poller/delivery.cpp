#include "poller/delivery.hpp"

#include <cxxabi.h>

#include <exception>
#include <utility>

#include "os/message.hpp"
#include "os/process.hpp"

namespace clpulse::poller {
namespace {

// Swallowing the exception would leave the program waiting for work that the callback never did.
[[noreturn]] void end_process(const char* what) {
  say("an exception escaped from an event callback; terminating, as a driver would");
  if (what != nullptr) say(what);
  os::terminate_as_program();
}

void conclude(Locked& state, Clock clock, Call& call, Stalls::Running& running) {
  state->stalls.returned(running, clock);
  for (Waiter& waiter : state->waiters) {
    if (waiter.scope != nullptr && waiter.scope->includes(*call.watch)) {
      waiter.last_progress = clock();
    }
  }
  state->ledger.delivered(call);
  release_spent(state);
  state->notify_waiters();
}

}  // namespace

// The sanitizer takes the reference to __forced_unwind, which has no object, for a null one.
__attribute__((no_sanitize("null"))) void deliver_one(Locked& state, Clock clock) {
  Call& call = state->ledger.take_ready();
  Watch& watch = *call.watch;
  Stalls::Running running{.watch = &watch, .function = call.notify};
  if (call.notify != nullptr) {
    if (state->stalls.began(running, clock)) state->notify_waiters();
    const Callback callback = call.callback();
    const cl_int status = watch.status < 0 ? watch.status : call.trigger;
    const os::SignalMask mask = watch.track.callback_mask;
    state.unlock();
    use_signal_mask(mask);
    ThisThread& self = this_thread();
    Call* const outer = std::exchange(self.call, &call);
    try {
      watch.track.invoke(watch, callback, status);
    } catch (const abi::__forced_unwind&) {
      // pthread_exit, which Python calls on a thread that wants the interpreter after its end.
      self.call = outer;
      state.lock();
      conclude(state, clock, call, running);
      throw;
    } catch (const std::exception& error) {
      end_process(error.what());
    } catch (...) {
      end_process(nullptr);
    }
    self.call = outer;
    state.lock();
  }
  conclude(state, clock, call, running);
}

void release_spent(Locked& state) {
  ThisThread& self = this_thread();
  ++state->releasing;
  self.is_releasing = true;
  while (Watch* watch = state->stopped ? nullptr : state->ledger.take_spent()) {
    watch->track.release(state, *watch);
  }
  self.is_releasing = false;
  --state->releasing;
  if (state->stopped) state->quieter.notify_all();
}

void use_signal_mask(os::SignalMask mask) {
  std::optional<os::SignalMask>& current = this_thread().mask;
  if (current != mask) current.emplace(mask).apply();
}

void restore_signal_mask() {
  if (std::exchange(this_thread().mask, std::nullopt)) os::SignalMask::for_own_threads().apply();
}

}  // namespace clpulse::poller
