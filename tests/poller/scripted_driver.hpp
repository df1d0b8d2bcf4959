// A driver and a clock that do only what the test says.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "poller/engine.hpp"
#include "support/catch.hpp"

namespace clpulse::test {
class ScriptedQueue;
}

struct _cl_event {
  clpulse::test::ScriptedQueue* queue = nullptr;
  std::optional<clpulse::poller::Watch> watch;
  cl_int status = CL_QUEUED;
  cl_int wait_result = CL_SUCCESS;
  int references = 1;
  bool waited_on = false;
  std::function<void()> on_query;  ///< Runs once, while the engine has dropped its lock.
  std::vector<cl_int> observed_ends;
  std::vector<std::function<void()>> driver_callbacks;
};

namespace clpulse::test {

class ScriptedQueue final : public poller::Track {
 public:
  explicit ScriptedQueue(poller::Engine& engine) : engine_(engine) {}

  static inline std::atomic<int> queries = 0;
  /// Uses of a released event, and waits that would have blocked.
  static inline std::atomic<int> misuses = 0;
  int flushes = 0;

  static cl_event use(cl_event event) {
    if (event->references <= 0) ++misuses;
    return event;
  }

  cl_int query(cl_event event) override {
    ++queries;
    if (event->on_query) std::exchange(event->on_query, {})();
    return use(event)->status;
  }
  cl_int confirm(std::span<const cl_event> events) override {
    cl_int result = CL_SUCCESS;
    for (cl_event event : events) {
      if (use(event)->status > CL_COMPLETE) ++misuses;
      event->waited_on = true;
      result = std::min(result, event->wait_result);
    }
    return result;
  }
  bool request_hint(cl_event event) override {
    use(event)->driver_callbacks.emplace_back([this, event] {
      poller::Locked state = engine_.lock();
      poller::Engine::hint(state, *event->watch, event->status);
      engine_.alert_and_unlock(state);
    });
    return true;
  }
  void hand_to_driver(cl_event event, const poller::Callback& callback) override {
    use(event)->driver_callbacks.emplace_back(
        [=] { callback.notify(event, callback.trigger, callback.data); });
  }
  void observe_end(poller::Watch& watch, cl_int status, const poller::ObservedEnd&) override {
    use(watch.event)->observed_ends.push_back(status);
  }
  void invoke(poller::Watch& watch, const poller::Callback& callback, cl_int status) override {
    callback.notify(watch.event, status, callback.data);
  }
  void flush(poller::Locked&) override { ++flushes; }
  void retain(poller::Watch& watch) override { ++use(watch.event)->references; }
  void release(poller::Locked&, poller::Watch& watch) override { --use(watch.event)->references; }

 private:
  poller::Engine& engine_;
};

class Script {
 public:
  explicit Script(Duration patience = std::chrono::seconds(1))
      : Script({.clock = [] { return now += tick; }, .patience = patience, .threads = false}) {}
  explicit Script(const poller::Engine::Options& options) : engine(options) {
    now = Instant(std::chrono::hours(1));
    tick = {};
    ScriptedQueue::queries = ScriptedQueue::misuses = 0;
  }
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script() { CHECK(ScriptedQueue::misuses == 0); }

  static inline Instant now;
  /// How far each reading moves the clock.
  static inline Duration tick;

  struct Delivery {
    int id;
    cl_int status;
    friend bool operator==(const Delivery&, const Delivery&) = default;
  };
  struct Closure {
    Script* script;
    int id;
    std::function<void()> action;
  };
  std::vector<Delivery> deliveries;
  std::deque<ScriptedQueue> queues;
  std::deque<_cl_event> events;
  std::deque<Closure> closures;
  poller::Engine engine;

  ScriptedQueue* queue(bool in_order = true) {
    queues.emplace_back(engine).in_order = in_order;
    return &queues.back();
  }
  cl_event enqueue(ScriptedQueue* on, poller::Placement placement = poller::Placement::exact) {
    _cl_event& event = events.emplace_back();
    event.queue = on;
    event.watch.emplace(&event, *on, poller::Position(events.size())).placement = placement;
    return &event;
  }

  /// Registers a callback that logs `id`, and then runs `action`.
  cl_int on(cl_event event, int id, cl_int trigger = CL_COMPLETE, std::function<void()> action = {},
            poller::Notify function = call) {
    Closure& closure = closures.emplace_back(Closure{this, id, std::move(action)});
    poller::Locked state = engine.lock();
    const cl_int result = engine.add_callback(state, *event->watch, {function, &closure, trigger});
    engine.alert_and_unlock(state);
    return result;
  }
  void observe(cl_event event) {
    poller::Locked state = engine.lock();
    if (event->watch->finished()) return event->observed_ends.push_back(event->watch->status);
    event->watch->observed = true;
    engine.watch(state, *event->watch, poller::Interest::progress);
  }
  /// Tells the engine that a user event which the queue waits for has changed.
  void disturb(ScriptedQueue* queue, bool failed) {
    const poller::Locked state = engine.lock();
    queue->blocked_from = poller::Position::last;
    state->ledger.disturb(*queue, failed);
  }
  /// False if it gave up.
  bool drain(ScriptedQueue* queue) {
    poller::Locked state = engine.lock();
    return engine.drain(state, {engine.now(), queue, poller::Position::last, nullptr, true});
  }

  /// Whether a wait with this scope would have a callback to wait for.
  bool outstanding(poller::Scope scope) {
    const poller::Locked state = engine.lock();
    scope.began = engine.now();
    return scope.outstanding(state->ledger);
  }

  /// Does all that the engine's thread would do in this much time. Returns the number of passes.
  int run_for(Duration length) {
    const Instant end = now + length;
    for (int passes = 1;; ++passes) {
      Instant next = engine.poll();
      if (deliver_all()) next = now;
      now = std::clamp(next, now + std::chrono::microseconds(1),
                       std::max(end, now + std::chrono::microseconds(1)));
      if (next > end || now > end) return passes;
    }
  }
  void run_briefly() { run_for(std::chrono::milliseconds(5)); }

  bool deliver_all() {
    bool any = false;
    while (engine.deliver()) any = true;
    return any;
  }

  std::vector<int> ids() const {
    std::vector<int> all;
    all.reserve(deliveries.size());
    for (const Delivery& delivery : deliveries) all.push_back(delivery.id);
    return all;
  }

  static void CL_CALLBACK call(cl_event event, cl_int status, void* data) {
    const auto& closure = *static_cast<Closure*>(data);
    ScriptedQueue::use(event);
    closure.script->deliveries.push_back({closure.id, status});
    if (closure.action) closure.action();
  }
};

}  // namespace clpulse::test
