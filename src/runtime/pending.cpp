#include "runtime/pending.hpp"

#include <sched.h>

#include <set>
#include <utility>
#include <vector>

#include "poller/state.hpp"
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

// The events with listeners that the engine left when it stopped for exit. Never destroyed.
auto orphans() {
  static auto* const events = new Guarded<std::set<std::shared_ptr<Pending>>>;
  return events->lock();
}
std::atomic<bool> any_orphans = false;

// Lists a command in its queue's `calling_back` for as long as it lives.
class CallbackListing {
 public:
  CallbackListing(const std::shared_ptr<Pending>& command, std::uint64_t place)
      : queue_(command->queue()), entry_(queue_->calling_back.lock()->emplace(place, command)) {}
  CallbackListing(const CallbackListing&) = delete;
  CallbackListing& operator=(const CallbackListing&) = delete;
  ~CallbackListing() { queue_->calling_back.lock()->erase(entry_); }

 private:
  std::shared_ptr<QueueState> queue_;
  std::multimap<std::uint64_t, std::weak_ptr<Pending>>::iterator entry_;
};

// It stops at the first that has not ended, so that a long queue does not make every wait slow.
std::vector<std::shared_ptr<Pending>> ended_with_callbacks(QueueState& queue) {
  std::vector<std::shared_ptr<Pending>> ended;
  const std::uint64_t limit = queue.next_place();
  for (std::uint64_t place = 0;;) {
    auto listed = queue.calling_back.lock();
    const auto next = listed->lower_bound(place);
    if (next == listed->end() || next->first > limit) return ended;
    place = next->first + 1;
    std::shared_ptr<Pending> command = next->second.lock();
    listed.unlock();
    if (!command) continue;
    if (poller::status_of(backend::loader(), command->event()) > CL_COMPLETE) return ended;
    ended.push_back(std::move(command));
  }
}

}  // namespace

Pending::Pending(Owned<cl_event> event, std::shared_ptr<QueueState> queue, poller::Ticket born)
    : queue_(std::move(queue)),
      event_(std::move(event)),
      place_(queue_ ? queue_->next_place() : 0),
      born_(born) {}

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
  const poller::Ticket born = backend::now();
  return std::make_shared<Pending>(queue->enqueue_marker(), queue, born);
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
  if (any_orphans) follow_orphans();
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
  // The engine may tell us late, if its query of the next command blocked.
  const poller::Instant now = backend::time_of_sighting();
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
                                     self->outlive_engine();
                                   });
  if (result == CL_SUCCESS) return;
  followed_ = false;
  // Once the engine has stopped for exit, waits still work, because they also poll.
  if (result < 0) check(result, "follow an event; the process may be out of threads or memory");
}

// A destructor may yet wait for what a listener does. Unlike a waiter, a callback is still served
// once the engine has stopped for exit, and it keeps this object and its listeners alive.
void Pending::outlive_engine() {
  if (shared_.lock()->listeners.empty()) return;
  orphans()->insert(shared_from_this());
  any_orphans = true;
  if (left_to_driver_.exchange(true)) return;
  watch_with(event(), poller::Listener::callback, is_own_gate_,
             [self = shared_from_this()](cl_int status) { self->settle(status); });
}

// Some drivers never call back unasked. On the exiting thread this starts the engine again.
void Pending::follow_orphans() {
  any_orphans = false;
  const auto events = std::exchange(*orphans(), {});
  for (const auto& orphan : events) {
    orphan->follow();
    if (!orphan->followed_) orphan->outlive_engine();
  }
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
    shared.unlock();
    if (!followed_) outlive_engine();
  }
  return id;
}

void Pending::unlisten(ListenerId id) { shared_.lock()->listeners.erase(id); }

void Pending::call_back(std::function<void(cl_int)> callback) {
  auto listing = queue_ ? std::make_unique<CallbackListing>(shared_from_this(), place_) : nullptr;
  check(watch_with(event(), poller::Listener::callback, is_own_gate_,
                   [self = shared_from_this(), callback = std::move(callback),
                    listing = std::move(listing)](cl_int status) {
                     self->settle(status);
                     callback(self->known_status());
                   }),
        "register a callback; the process may be out of threads or memory");
}

void Pending::cover(poller::Ticket wait_began) const {
  backend::cover(event(), queue_ ? queue_->get() : nullptr, wait_began, false);
}

void Pending::cover_ahead() const { backend::cover(event(), queue_->get(), born_, true); }

void Pending::cover_captured(poller::Ticket wait_began) const {
  // Listed first, or the wait would chase the later commands that end during the cover.
  const auto ended = ended_with_callbacks(*queue_);
  cover_ahead();
  for (const auto& command : ended) command->cover(wait_began);
}

}  // namespace clpulse::runtime
