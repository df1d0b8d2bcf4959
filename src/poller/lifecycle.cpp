#include "poller/lifecycle.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

#include "os/variables.hpp"

namespace clpulse::poller {
namespace {

Lifecycle* instance = nullptr;
thread_local bool stopped_by_this_thread = false;

}  // namespace

// exit destroys its thread's thread-local objects before it runs any handler, so this lets due
// callbacks run while all of the program's static objects are still alive.
struct Lifecycle::AheadOfExitHandlers {
  ~AheadOfExitHandlers() {
    if (gettid() == getpid()) instance->let_due_work_run();
  }
};

Lifecycle::Lifecycle(const Driver& driver) : driver_(driver) {
  options_.cover_patience =
      seconds_variable("CLPULSE_CALLBACK_WAIT", true).value_or(options_.cover_patience);
  engine_ = new Engine(driver_, options_);
  instance = this;
  // The old engine is left as it is: its lock may be held by a thread that the child lacks.
  pthread_atfork(nullptr, nullptr, [] {
    instance->parents_engine_ =
        instance->engine_.exchange(new Engine(instance->driver_, instance->options_));
    this_thread() = {};
  });
}

void Lifecycle::prepare() noexcept {
  thread_local bool seen = false;
  if (!seen) {
    seen = true;
    if (gettid() == getpid()) thread_local AheadOfExitHandlers ahead;
  }
  // Only the exiting thread restarts the engine: others could keep exit from ever finishing.
  if (stopped_by_this_thread) {
    stopped_by_this_thread = false;
    engine().resume();
    renew_exit_handler();
  }
  if (!prepared_.load(std::memory_order_relaxed) && !prepared_.exchange(true)) {
    renew_exit_handler();
  }
}

cl_int Lifecycle::watch(const Request& request, const Placement& placement) noexcept {
  prepare();
  const cl_int result = engine().watch(request, placement);
  if (result != Engine::kStopped || request.listener != Listener::callback) return result;
  return driver_.clSetEventCallback(request.event, request.trigger, request.notify, request.data);
}

cl_int Lifecycle::sleep_on(cl_event event, const Placement& placement) noexcept {
  prepare();
  return engine().sleep_on(event, placement);
}

void Lifecycle::renew_exit_handler() noexcept {
  if (prepared_) std::atexit(on_exit);
}

void Lifecycle::let_due_work_run() const {
  engine().cover_due();
  if (const auto wait = after_due_callbacks_.load()) wait();
}

void Lifecycle::on_exit() {
  instance->let_due_work_run();
  instance->engine().stop(true);
  stopped_by_this_thread = true;
}

}  // namespace clpulse::poller
