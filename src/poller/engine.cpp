#include "poller/engine.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

#include "os/message.hpp"
#include "poller/delivery.hpp"

namespace clpulse::poller {
namespace {

using namespace std::chrono_literals;

// How long exit waits for a driver call of ours, which may never return.
constexpr Duration kStopPatience = 1s;
constexpr Duration kExitLinger = 200ms;
// Larger unordered tracks are left to their hints and their own sweeps.
constexpr std::size_t kMostSweptForCover = 4096;

class Sleeper {
 public:
  static void CL_CALLBACK wake(cl_event /*event*/, cl_int status, void* sleeper) {
    auto& self = *static_cast<Sleeper*>(sleeper);
    auto result = self.status_.lock();
    *result = status;
    self.woken_.notify_one();  // Under the lock: the sleeper is gone as soon as it is free.
  }

  cl_int sleep() {
    auto result = status_.lock();
    woken_.wait(result.native(), [&] { return result->has_value(); });
    return result->value_or(kAbandoned);
  }

 private:
  Guarded<std::optional<cl_int>> status_;
  std::condition_variable woken_;
};

void warn_of_cover(Locked& state) {
  if (std::exchange(state->warned_of_cover, true)) return;
  state.unlock();
  say("a wait gave up on a callback that did not return, perhaps because it needs a lock that "
      "the waiting thread holds. Such waits no longer cover callbacks; CLPULSE_CALLBACK_WAIT "
      "sets the limit in seconds.");
  state.lock();
}

}  // namespace

Engine::Engine(const Driver& driver, const Options& options)
    : driver_(driver),
      options_(options),
      state_(options.clock),
      poller_(driver, options.clock, on_hint, this),
      crew_(state_, poller_, driver, options.clock) {}

Engine::~Engine() {
  Locked state = state_.lock();
  crew_.dismiss(state);
}

void Engine::alert_and_unlock(Locked& state) {
  if (options_.threads) {
    crew_.alert_and_unlock(state);
  } else {
    state.unlock();
  }
}

cl_int Engine::watch(const Request& request, const Placement& placement) noexcept {
  ThisThread& self = this_thread();
  self.is_client = true;
  if (const cl_int error = driver_.clRetainEvent(request.event); error != CL_SUCCESS) return error;
  Ledger::References spare{request.event};

  Locked state = state_.lock();
  const Track* track = state->ledger.find(placement.queue);
  if (placement.queue != nullptr && (track == nullptr || !track->holds_queue)) {
    state.unlock();
    if (driver_.clRetainCommandQueue(placement.queue) == CL_SUCCESS) spare.queue = placement.queue;
    state.lock();
  }
  if (!self.is_ours) state->roster.clients_core = sched_getcpu();
  const Command* known = state->ledger.find(request.event);
  const bool over = known != nullptr && known->finished() && request.listener != Listener::callback;
  const cl_int status = over ? known->status : CL_QUEUED;
  const cl_int result = over ? CL_SUCCESS : accept(state, request, placement, spare);
  alert_and_unlock(state);

  if (over && request.notify != nullptr) request.notify(request.event, status, request.data);
  if (spare.event != nullptr) driver_.clReleaseEvent(spare.event);
  if (spare.queue != nullptr) driver_.clReleaseCommandQueue(spare.queue);
  return result;
}

// Takes from `spare` the references that the ledger now keeps.
cl_int Engine::accept(Locked& state, const Request& request, const Placement& placement,
                      Ledger::References& spare) {
  if (state->stopped) return kStopped;
  if (options_.threads && !crew_.muster(state)) return CL_OUT_OF_RESOURCES;
  const bool first = state->ledger.find(request.event) == nullptr;
  try {
    const Ticket ticket = now();
    Track& track = *state->ledger.add(request, placement, ticket).track;
    tickets_.store(static_cast<std::uint32_t>(ticket) + 1, std::memory_order_relaxed);
    used_.store(true, std::memory_order_relaxed);
    if (first) spare.event = nullptr;
    if (spare.queue != nullptr && !std::exchange(track.holds_queue, true)) spare.queue = nullptr;
    return CL_SUCCESS;
  } catch (const std::bad_alloc&) {
    return CL_OUT_OF_HOST_MEMORY;
  }
}

cl_int Engine::sleep_on(cl_event event, const Placement& placement) noexcept {
  const cl_int status = status_of(driver_, event);
  return status <= CL_COMPLETE ? status : await_sighting(event, placement);
}

cl_int Engine::await_sighting(cl_event event, const Placement& placement) noexcept {
  cl_int status = kAbandoned;
  Sleeper sleeper;
  const Request request{event, Listener::waiter, CL_COMPLETE, Sleeper::wake, &sleeper};
  if (!this_thread().is_polling && !this_thread().is_releasing &&
      watch(request, placement) == CL_SUCCESS) {
    status = sleeper.sleep();
  }
  if (status > CL_COMPLETE) status = status_of(driver_, event);
  for (Duration pause = 20us; status > CL_COMPLETE; pause = std::min<Duration>(2 * pause, 2ms)) {
    if (placement.queue != nullptr) driver_.clFlush(placement.queue);
    std::this_thread::sleep_for(pause);
    status = status_of(driver_, event);
  }
  return status;
}

void CL_CALLBACK Engine::on_hint(cl_event event, cl_int /*status*/, void* engine) {
  auto& self = *static_cast<Engine*>(engine);
  Locked state = self.state_.lock();
  Command* command = state->ledger.find(event);
  if (command == nullptr || command->finished()) return;
  if (!this_thread().is_client && command->hint_armed) {
    command->hint_armed = false;
    command->track->hints_trusted = true;
    command->track->hints_missed = 0;
  }
  state->ledger.hurry(*command);
  self.alert_and_unlock(state);
}

bool Engine::cover(const Scope& scope) noexcept {
  if (!used() || this_thread().is_ours || options_.cover_patience == 0ns) return true;
  this_thread().is_client = true;
  Locked state = state_.lock();
  Ledger& ledger = state->ledger;
  Track* track = ledger.find(scope.queue);
  if (track == nullptr || track->covers_off || !scope.outstanding(ledger)) return true;

  Command* command = scope.event != nullptr ? ledger.find(scope.event) : nullptr;
  if (command != nullptr) ledger.hurry(*command);
  if (scope.event == nullptr && !track->in_order) track->hot.prepend(track->pending);
  // With no order, the event failed or is too old to be placed, and may be behind a pending head.
  track->sweep_owed =
      track->sweep_owed || track->has_strays || (command != nullptr && !scope.order);
  ledger.schedule(*track, kAtOnce);
  if (await(state, scope, 0, kNever)) return true;
  if (Track* stuck = ledger.find(scope.queue); stuck != nullptr) stuck->covers_off = true;
  warn_of_cover(state);
  return false;
}

void Engine::cover_due() noexcept {
  if (!used() || this_thread().is_ours) return;
  Locked state = state_.lock();
  if (await_due(state, kNever)) return;
  state->due_covers_off = true;
  warn_of_cover(state);
}

bool Engine::cover_due_within(Duration limit) noexcept {
  if (!used()) return true;
  Locked state = state_.lock();
  return await_due(state, options_.clock() + limit);
}

bool Engine::await_due(Locked& state, Instant deadline) {
  Ledger& ledger = state->ledger;
  for (Track* track = ledger.polled().front(); track != nullptr;
       track = ledger.polled().after(*track)) {
    if (!track->in_order && track->size <= kMostSweptForCover) track->hot.prepend(track->pending);
    ledger.schedule(*track, kAtOnce);
  }
  if (state->due_covers_off || options_.cover_patience == 0ns) return true;
  const std::uint64_t pass = ledger.polled().empty() ? 0 : state->passes_begun + 1;
  return await(state, {.began = now(), .everything_due = true}, pass, deadline);
}

// Also waits until `pass`, or a later one, has left no backlog.
bool Engine::await(Locked& state, const Scope& scope, std::uint64_t pass, Instant deadline) {
  Cover cover;
  cover.scope = scope;
  cover.last_progress = options_.clock();
  const auto done = [&] {
    const bool polled = state->last_full_pass >= pass || state->ledger.polled().empty();
    return state->stopped || (polled && !scope.outstanding(state->ledger));
  };
  if (done()) return true;
  state->covers.push_back(cover);
  alert_and_unlock(state);
  state.lock();
  while (!done()) {
    const Duration left =
        std::min(cover.last_progress + options_.cover_patience, deadline) - options_.clock();
    if (left <= 0ns) break;
    cover.changed.wait_for(state.native(), left);
  }
  cover.unlink();
  return done();
}

bool Engine::follow_own_lane(Notify notify, void* data) noexcept {
  Call* running = this_thread().call;
  if (running == nullptr) return false;
  Locked state = state_.lock();
  Command& command = *running->command;
  const bool more_due =
      command.track->in_order ? !command.track->lane.empty() : command.undelivered > 1;
  if (!command.finished() || !more_due) return false;
  try {
    state->ledger.add({.event = command.event, .notify = notify, .data = data}, {}, command.born);
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

void Engine::follow_running(Notify notify, void* data, std::atomic<std::size_t>& added) noexcept {
  Locked state = state_.lock();
  List<Track>& polled = state->ledger.polled();
  for (Track* track = polled.front(); track != nullptr; track = polled.after(*track)) {
    const Command* head = track->pending.front();
    if (head == nullptr || head->status != CL_RUNNING || head->undelivered == 0) continue;
    Ledger::References none;
    if (accept(state, {.event = head->event, .notify = notify, .data = data}, {}, none) ==
        CL_SUCCESS)
      ++added;
  }
  alert_and_unlock(state);
}

void Engine::begin_gate_change(cl_int status) noexcept {
  this_thread().is_client = true;
  if (status >= 0) return;
  Locked state = state_.lock();
  ++state->failing_gates;
  ++state->failed_gates;
}

void Engine::end_gate_change(cl_event user_event, cl_int status) noexcept {
  Locked state = state_.lock();
  Ledger& ledger = state->ledger;
  if (status < 0) --state->failing_gates;
  ledger.gate_epoch = Ticket{++gate_epoch_};
  ledger.gate_changed(user_event, status, now());
  alert_and_unlock(state);
}

void Engine::forget(cl_command_queue queue) noexcept {
  if (used()) state_.lock()->ledger.forget(queue);
}

void Engine::stop(bool hand_back) noexcept {
  Locked state = state_.lock();
  state->resume_at = kNever;
  state->stopped = true;
  for (Cover* cover = state->covers.front(); cover != nullptr;
       cover = state->covers.after(*cover)) {
    cover->changed.notify_one();
  }
  const ThisThread self = this_thread();
  state->quieter.wait_for(state.native(), kStopPatience, [&] {
    return (self.is_polling || state->passes_begun == state->passes_ended) &&
           state->releasing <= (self.is_releasing ? 1U : 0U);
  });

  std::vector<Request> withdrawn;
  try {
    // A driver that calls back only when asked cannot be given them. If the process lingers, it may
    // be waiting for one.
    const bool kept = state->ledger.withdraw(hand_back, withdrawn);
    if (kept && hand_back) state->resume_at = options_.clock() + kExitLinger;
  } catch (const std::bad_alloc&) {
    say("out of memory at exit: some pending callbacks are dropped");
  }
  alert_and_unlock(state);
  for (const Request& request : withdrawn) {
    if (request.listener == Listener::waiter) {
      request.notify(request.event, kAbandoned, request.data);
    } else {
      driver_.clSetEventCallback(request.event, request.trigger, request.notify, request.data);
    }
  }
}

void Engine::resume() noexcept {
  Locked state = state_.lock();
  state->resume();
  alert_and_unlock(state);
}

Instant Engine::poll() {
  Locked state = state_.lock();
  this_thread().is_client = true;
  poller_.pass(state, true);
  return state->ledger.next_pass;
}

bool Engine::deliver() {
  Locked state = state_.lock();
  if (!state->ledger.has_ready()) return false;
  deliver_one(state, driver_, options_.clock);
  return true;
}

}  // namespace clpulse::poller
