#include "layer/failures.hpp"

#include <algorithm>
#include <deque>

#include "layer/placement.hpp"

namespace clpulse::layer {
namespace {

// With no sign that its queue has drained, a failed event is held until this many more have failed.
constexpr std::size_t kMostFailedHeld = 1024;
// Few enough that an event is still in the cache when it is released.
constexpr std::size_t kReleasedTogether = 128;

struct Held {
  std::deque<cl_event> events;  // Oldest first.
  std::size_t next_full_scan = 64;
};

struct Shared {
  std::shared_mutex gate;
  Guarded<Held> held;
  std::atomic<bool> holds_any = false;
  std::atomic<std::ptrdiff_t> unset_user_events = 0;
  std::atomic<bool> any_failed = false;
  // Ends whenever no user event is left unset, since nothing can fail then.
  std::atomic<unsigned> era = 1;
};

// The driver can run a destructor callback, and so any call of the program's, under the gate.
thread_local bool holds_gate = false;

cl_command_queue queue_handle_of(cl_event event) {
  return info_of<cl_command_queue>(driver().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
}

void release_all(std::vector<cl_event>& events) {
  for (cl_event event : events) driver().clReleaseEvent(event);
  events.clear();
}

// Looks at all the held events if `thorough`, or if their number has doubled; otherwise at the
// oldest only. `drained` is a queue with no command running that the guard does not know of.
void let_go(bool thorough, cl_command_queue drained = nullptr) noexcept try {
  auto& shared = per_process<Shared>();
  if (!shared.holds_any || holds_gate) return;
  std::vector<cl_event> safe;
  {
    std::shared_lock no_failures(shared.gate);
    auto held = shared.held.lock();
    auto& events = held->events;
    while (!events.empty() && poller::status_of(driver(), events.front()) == CL_COMPLETE) {
      safe.push_back(events.front());
      events.pop_front();
      if (safe.size() < kReleasedTogether) continue;
      held.unlock();
      no_failures.unlock();
      release_all(safe);
      no_failures.lock();
      held.lock();
    }
    if (thorough || events.size() >= held->next_full_scan) {
      safe.reserve(safe.size() + events.size());
      std::size_t newer = events.size();
      bool older_pending = false;
      std::erase_if(events, [&](cl_event event) {
        const cl_int status = poller::status_of(driver(), event);
        older_pending = older_pending || status > CL_COMPLETE;
        const bool old = --newer >= kMostFailedHeld;
        const bool done = status == CL_COMPLETE ||
                          (!older_pending && (old || queue_handle_of(event) == drained ||
                                              known_queue(queue_handle_of(event)) == nullptr));
        if (done) safe.push_back(event);
        return done;
      });
      held->next_full_scan = 64 + 2 * events.size();
    }
    shared.holds_any = !events.empty();
  }
  release_all(safe);
} catch (const std::bad_alloc&) {
  return;  // To hold an event for too long is the safe side.
}

bool could_fail(cl_event event, unsigned era) {
  cl_command_queue handle = queue_handle_of(event);
  if (handle == nullptr) return true;
  const std::shared_ptr<Queue> queue = known_queue(handle);
  return queue == nullptr || queue->guarded_in == era;
}

}  // namespace

FailureGuard::FailureGuard(Queue& queue, std::span<const cl_event> wait_list) {
  if (!queue.quirks().fragile_failures || (wait_list.empty() && queue.guarded_in == 0)) return;
  auto& shared = per_process<Shared>();
  if (shared.unset_user_events == 0 && !shared.any_failed) {
    queue.guarded_in = 0;
    return;
  }
  if (!holds_gate) no_failures_ = std::shared_lock(shared.gate);
  const unsigned era = shared.era;
  at_risk_ = queue.guarded_in == era;
  for (cl_event event : wait_list) {
    const cl_int status = poller::status_of(driver(), event);
    doomed_ = doomed_ || status < 0;
    at_risk_ = at_risk_ || (status > CL_RUNNING && could_fail(event, era));
  }
  queue.guarded_in = at_risk_ ? era : 0;
  at_risk_ = at_risk_ && !doomed_;
  if (at_risk_) queue.ever_guarded = queue.lately_guarded = true;
  if (!at_risk_) no_failures_ = {};
  if (no_failures_) holds_gate = true;
}

FailureGuard::~FailureGuard() {
  if (!no_failures_) return;
  holds_gate = false;
  no_failures_ = {};
  let_go(false);
}

void FailureGuard::hold(cl_event event) {
  auto& shared = per_process<Shared>();
  driver().clRetainEvent(event);
  shared.held.lock()->events.push_back(event);
  shared.holds_any = true;
}

bool FailureGuard::any_user_event_unset() { return per_process<Shared>().unset_user_events > 0; }

void FailureGuard::on_user_event_created() { ++per_process<Shared>().unset_user_events; }

cl_int FailureGuard::set_user_event(cl_event event, cl_int status) {
  auto& shared = per_process<Shared>();
  std::unique_lock alone(shared.gate, std::defer_lock);
  if (status < 0) {
    shared.any_failed = true;
    if (!holds_gate && any_fragile_device) {
      alone.lock();
      holds_gate = true;
    }
  }
  const cl_int error = driver().clSetUserEventStatus(event, status);
  if (error == CL_SUCCESS && --shared.unset_user_events == 0) ++shared.era;
  if (alone) holds_gate = false;
  return error;
}

void FailureGuard::on_wait_ended() { let_go(false); }

void FailureGuard::on_queue_finished(Queue& queue) {
  if (queue.lately_guarded && queue.lately_guarded.exchange(false)) let_go(true, queue.handle);
}

void FailureGuard::on_queue_released(Queue& queue) {
  auto& shared = per_process<Shared>();
  if (!queue.ever_guarded || !shared.holds_any) return;
  let_go(true, queue.handle);
  // The program may make no further call, and a held event keeps its context alive.
  cl_event newest = nullptr;
  {
    const auto held = shared.held.lock();
    const auto found =
        std::find_if(held->events.rbegin(), held->events.rend(),
                     [&](cl_event event) { return queue_handle_of(event) == queue.handle; });
    if (found == held->events.rend()) return;
    driver().clRetainEvent(newest = *found);
  }
  const auto on_ended = [](cl_event, cl_int, void*) { let_go(true); };
  lifecycle().watch({.event = newest, .notify = on_ended},
                    {.queue = queue.handle, .in_order = queue.in_order});
  driver().clReleaseEvent(newest);
}

bool FailureGuard::held_by_this_thread() { return holds_gate; }

}  // namespace clpulse::layer
