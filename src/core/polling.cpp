// What the poller asks of a queue.

#include <algorithm>

#include "core/callbacks.hpp"
#include "core/critical_section.hpp"
#include "core/model.hpp"
#include "core/series.hpp"
#include "core/times.hpp"

namespace clpulse::core {
namespace {

// It may come after the record has gone, so it finds that by the event.
void CL_CALLBACK on_hint(cl_event event, cl_int status, void* /*data*/) {
  if (CriticalSection::current() != nullptr) poller::this_thread().is_client = true;
  Locked state = lock();
  Command* command = tables(state).commands.find(event);
  if (command == nullptr) return;
  poller::Engine::hint(state, *command, status);
  engine().alert_and_unlock(state);
}

}  // namespace

cl_int Queue::query(cl_event event) { return status_of(event); }

cl_int Queue::confirm(std::span<const cl_event> events) {
  if (events.size() > 1 && number == 0 && !usable()) return CL_INVALID_CONTEXT;  // They may differ.
  return cl().clWaitForEvents(static_cast<cl_uint>(events.size()), events.data());
}

bool Queue::request_hint(cl_event event) {
  return cl().clSetEventCallback(event, CL_COMPLETE, on_hint, nullptr) == CL_SUCCESS;
}

void Queue::hand_to_driver(cl_event event, const Callback& callback) {
  cl().clSetEventCallback(event, callback.trigger, callback.notify, callback.data);
}

void Queue::observe_end(poller::Watch& watch, cl_int status, const poller::ObservedEnd& end) {
  auto& command = static_cast<Command&>(watch);
  if (status < 0) driver.failed(command);
  Details* details = command.details();
  if (details == nullptr) return;
  Ending ending{status};
  if (status == CL_COMPLETE && device != nullptr && (profiling || details->wants_times) &&
      details->known != Details::Known::after_its_end) {
    ending = time_end(command, end);
  }
  std::vector<CommandRef> dependencies;
  std::vector<Listener> listeners;
  Locked state = lock();
  const bool announce = details->announced && !details->ended();
  details->status = status;
  details->seen = end.at;
  if (!details->times) details->times = ending.times;
  dependencies.swap(details->dependencies);
  listeners.swap(details->listeners);
  tables(state).listeners -= listeners.size();
  std::vector<Follower> followers = take_followers(state, command);
  state.unlock();
  if (announce) {
    ending.dependencies = dependencies;
    ending.dependency_failed =
        status < 0 &&
        std::ranges::any_of(
            dependencies, [](const CommandRef& other) { return status_of(other->event) < 0; });
    for (Observer* observer : observers()) observer->ended(command, ending);
  }
  if (!listeners.empty()) reveal_end(command);
  for (const Listener& listener : listeners) listener.notify(listener.data, status);
  if (!followers.empty()) settle_followers(command, status, std::move(followers));
}

bool Queue::does_work(const poller::Watch& watch) const {
  const Details* details = static_cast<const Command&>(watch).details();
  // The poller asks this of a whole batch before it reports the first end.
  if (details != nullptr && details->notes[0] != nullptr) {
    const auto* note = reinterpret_cast<const char*>(details->notes[0].get());
    for (const int offset : {0, 64, 128, 192}) __builtin_prefetch(note + offset);
  }
  return details == nullptr || details->does_work();
}

void Queue::invoke(poller::Watch& watch, const Callback& callback, cl_int status) {
  run_callback(static_cast<Command&>(watch), callback, status);
}

void Queue::flush(Locked& state) { core::flush(state, *this, true); }

void Queue::retain(poller::Watch& watch) {
  if (size == 0) in_order = ordered;
  ++static_cast<Command&>(watch).references;
}

void Queue::release(Locked& state, poller::Watch& watch) {
  if (watch.status == CL_COMPLETE && blockers.any() && watch.placement == Placement::exact) {
    blockers.completed(state, watch.position);
  }
  // In a stream this one is released next, and its bucket has gone cold.
  if (const poller::Watch* next = finished.front()) tables(state).commands.prefetch(next->event);
  core::release(state, static_cast<Command&>(watch));
}

}  // namespace clpulse::core
