#include "runtime/pending.hpp"

#include <sched.h>

#include <utility>

#include "runtime/backend.hpp"
#include "runtime/info.hpp"
#include "runtime/quarantine.hpp"

namespace clpulse::runtime {
namespace {

// Beyond this a wake-up costs little by comparison, and a CPU device needs the core.
constexpr poller::Duration kLongestSpin = std::chrono::microseconds(200);

// Hands `job` to the engine, which calls it with each status that the request is told.
template <typename Job>
cl_int watch_with(cl_event event, poller::Listener listener, bool announced, Job job) {
  auto owned = std::make_unique<Job>(std::move(job));
  const poller::Notify notify = [](cl_event /*event*/, cl_int status, void* data) {
    (*std::unique_ptr<Job>(static_cast<Job*>(data)))(status);
  };
  const cl_int result =
      backend::watch({event, listener, CL_COMPLETE, notify, owned.get()}, announced);
  if (result == CL_SUCCESS) std::ignore = owned.release();
  return result;
}

}  // namespace

Pending::Pending(Owned<cl_event> event, std::shared_ptr<QueueState> queue)
    : queue_(std::move(queue)),
      event_(std::move(event)),
      place_(queue_ ? queue_->next_place() : 0),
      born_(backend::now()) {}

Pending::~Pending() {
  if (entry_) {
    const auto adopted = queue_->adopted.lock();
    const auto found = adopted->find(event());
    if (found != adopted->end() && found->second.expired()) adopted->erase(found);
  }
  if (queue_ && queue_->quirks().fragile_failures && known_status() != CL_COMPLETE) {
    release_when_safe(std::move(event_));
  }
}

std::shared_ptr<Pending> Pending::adopt(cl_event event) {
  cl_command_queue queue = nullptr;
  check(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof queue, &queue, nullptr),
        "adopt the event; pass one from a call that succeeded, and is not yet released");
  std::shared_ptr<QueueState> state;
  if (queue != nullptr) {
    state = QueueState::of(queue);
  } else {
    auto* context = info<cl_context>(clGetEventInfo, event, CL_EVENT_CONTEXT);
    backend::admit(info_list<cl_device_id>(clGetContextInfo, context, CL_CONTEXT_DEVICES).at(0));
  }
  check(clRetainEvent(event), "retain the event; check that it is valid");
  auto pending = std::make_shared<Pending>(Owned<cl_event>(event), state);
  // A user event may never be set, and is followed only once someone waits for it.
  if (!state) return pending;

  const bool ended = poller::status_of(backend::loader(), event) <= CL_COMPLETE;
  pending->entry_ = std::make_unique<Timeline::Entry>(ended);
  {
    const auto adopted = state->adopted.lock();
    std::weak_ptr<Pending>& known = (*adopted)[event];
    if (auto earlier = known.lock()) return earlier;
    known = pending;
  }
  // The engine's flush comes later and serves many commands, which may then all end at once.
  if (!ended && !state->timeline().has_clock()) pending->flush();
  pending->follow();
  return pending;
}

std::shared_ptr<Pending> Pending::marker(const std::shared_ptr<QueueState>& queue) {
  return std::make_shared<Pending>(queue->enqueue_marker(), queue);
}

std::shared_ptr<Pending> Pending::own_gate(Owned<cl_event> user_event) {
  auto pending = std::make_shared<Pending>(std::move(user_event), nullptr);
  pending->is_own_gate_ = true;
  return pending;
}

cl_context Pending::context() const {
  return queue_ ? queue_->context() : info<cl_context>(clGetEventInfo, event(), CL_EVENT_CONTEXT);
}

void Pending::flush() {
  if (!queue_ || flushed_) return;
  clFlush(queue_->get());
  flushed_ = true;
}

cl_int Pending::poll() {
  if (ended()) return known_status();
  flush();
  const cl_int status = poller::status_of(backend::loader(), event());
  if (status > CL_COMPLETE) return status;
  settle(status == CL_COMPLETE ? confirm() : status);
  return known_status();
}

cl_int Pending::confirm() {
  const cl_int error = backend::confirm(event());
  if (error == CL_SUCCESS) return CL_COMPLETE;
  const cl_int status = poller::status_of(backend::loader(), event());
  return status < 0 ? status : error;
}

cl_int Pending::spin() {
  if (ended()) return known_status();
  const poller::Instant give_up = poller::steady_now() + kLongestSpin;
  while (poll() > CL_COMPLETE) {
    // Some drivers return from this wait too soon, so the status has the last word.
    cl_event handle = event();
    const cl_int error = poller::steady_now() < give_up ? CL_SUCCESS : clWaitForEvents(1, &handle);
    if (error != CL_SUCCESS && poll() > CL_COMPLETE) settle(error);
    sched_yield();
  }
  return known_status();
}

void Pending::settle(cl_int status) {
  if (ended()) return;
  const poller::Instant now = poller::steady_now();
  const bool timed = entry_ && status == CL_COMPLETE;
  const auto reading = timed ? queue_->timeline().read(event()) : Timeline::Reading{};
  std::map<ListenerId, Listener> listeners;
  {
    const std::lock_guard one_at_a_time(settling_);
    if (ended()) return;
    if (queue_) status = queue_->verdict(place_, status);
    if (timed) queue_->timeline().saw_complete(*entry_, reading, now);
    const auto shared = shared_.lock();
    shared->seen = now;
    listeners.swap(shared->listeners);
    status_.store(status, std::memory_order_release);
  }
  for (const auto& [id, listener] : listeners) listener(status);
}

void Pending::follow() {
  if (ended() || followed_.exchange(true)) return;
  const cl_int result = watch_with(event(), poller::Listener::waiter, is_own_gate_,
                                   [self = shared_from_this()](cl_int status) {
                                     if (status <= CL_COMPLETE) return self->settle(status);
                                     self->followed_ = false;  // The process is exiting.
                                   });
  if (result == CL_SUCCESS) return;
  followed_ = false;
  // Once the engine has stopped for exit, waits still work, because they also poll.
  if (result < 0) check(result, "follow an event; the process may be out of threads or memory");
}

Pending::ListenerId Pending::listen(Listener listener) {
  follow();
  auto shared = shared_.lock();
  const ListenerId id = shared->next_id++;
  if (ended()) {
    shared.unlock();
    listener(known_status());
  } else {
    shared->listeners.emplace(id, std::move(listener));
  }
  return id;
}

void Pending::unlisten(ListenerId id) { shared_.lock()->listeners.erase(id); }

void Pending::call_back(std::function<void(cl_int)> callback) {
  check(watch_with(event(), poller::Listener::callback, is_own_gate_,
                   [self = shared_from_this(), callback = std::move(callback)](cl_int status) {
                     self->settle(status);
                     callback(self->known_status());
                   }),
        "register a callback; the process may be out of threads or memory");
}

void Pending::cover(poller::Ticket wait_began) const {
  backend::cover(event(), queue_ ? queue_->get() : nullptr, wait_began, false);
}

void Pending::cover_ahead() const { backend::cover(event(), queue_->get(), born_, true); }

}  // namespace clpulse::runtime
