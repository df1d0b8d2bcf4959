// A driver and a clock that do only what the test says.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "poller/engine.hpp"
#include "support/catch.hpp"

struct _cl_command_queue {
  bool in_order = true;
  int references = 1;
  int flushes = 0;
};

struct _cl_event {
  cl_command_queue queue = nullptr;
  clpulse::poller::Ticket order{};
  cl_int status = CL_QUEUED;
  cl_int wait_result = CL_SUCCESS;
  int references = 1;
  bool waited_on = false;
  std::vector<std::function<void()>> driver_callbacks;
};

namespace clpulse::test {

using poller::Duration;
using poller::Instant;

class Script {
 public:
  explicit Script(Duration cover_patience = std::chrono::seconds(1))
      : engine(table(), {.clock = [] { return now += tick; },
                         .cover_patience = cover_patience,
                         .threads = false}) {
    now = Instant(std::chrono::hours(1));
    tick = {};
    queries = misuses = 0;
  }
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script() { CHECK(misuses == 0); }

  static inline Instant now;
  /// How far each reading moves the clock.
  static inline Duration tick;
  static inline int queries = 0;
  /// Uses of a released object, and waits that would have blocked.
  static inline int misuses = 0;

  struct Delivery {
    int id;
    cl_int status;
    friend bool operator==(const Delivery&, const Delivery&) = default;
  };
  std::vector<Delivery> deliveries;
  std::deque<_cl_command_queue> queues;
  std::deque<_cl_event> events;
  poller::Engine engine;

  cl_command_queue queue(bool in_order = true) {
    return &queues.emplace_back(_cl_command_queue{in_order});
  }
  /// With no queue, a user event.
  cl_event enqueue(cl_command_queue on) {
    return &events.emplace_back(_cl_event{on, poller::Ticket(events.size())});
  }

  static poller::Placement placement(cl_event event) {
    return {.queue = event->queue,
            .in_order = event->queue != nullptr && event->queue->in_order,
            .order = event->order};
  }

  /// Registers a callback that logs `id`, and then runs `action`.
  cl_int on(cl_event event, int id, cl_int trigger = CL_COMPLETE,
            std::function<void()> action = {}) {
    return on_placed(event, placement(event), id, trigger, std::move(action));
  }
  cl_int on_placed(cl_event event, const poller::Placement& where, int id,
                   cl_int trigger = CL_COMPLETE, std::function<void()> action = {}) {
    Closure& closure = closures_.emplace_back(Closure{this, id, std::move(action)});
    return engine.watch({.event = event, .trigger = trigger, .notify = call, .data = &closure},
                        where);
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

 private:
  struct Closure {
    Script* script;
    int id;
    std::function<void()> action;
  };

  static void CL_CALLBACK call(cl_event event, cl_int status, void* data) {
    const auto& closure = *static_cast<Closure*>(data);
    use(event);
    closure.script->deliveries.push_back({closure.id, status});
    if (closure.action) closure.action();
  }

  template <typename Object>
  static Object* use(Object* object) {
    if (object->references <= 0) ++misuses;
    return object;
  }
  template <int Change, typename Object>
  static cl_int count(Object* object) {
    use(object)->references += Change;
    return CL_SUCCESS;
  }

  static const poller::Driver& table() {
    static poller::Driver driver{};
    driver.clRetainEvent = count<1>;
    driver.clReleaseEvent = count<-1>;
    driver.clRetainCommandQueue = count<1>;
    driver.clReleaseCommandQueue = count<-1>;
    driver.clFlush = [](cl_command_queue queue) {
      ++use(queue)->flushes;
      return CL_SUCCESS;
    };
    driver.clGetEventInfo = [](cl_event event, cl_event_info, size_t capacity, void* value,
                               size_t* size) {
      ++queries;
      return InfoReply{capacity, value, size}.with(use(event)->status);
    };
    driver.clWaitForEvents = [](cl_uint size, const cl_event* list) {
      cl_int result = CL_SUCCESS;
      for (cl_event event : std::span(list, size)) {
        if (use(event)->status > CL_COMPLETE) ++misuses;
        event->waited_on = true;
        result = std::min(result, event->wait_result);
      }
      return result;
    };
    driver.clSetEventCallback = [](cl_event event, cl_int trigger, poller::Notify notify,
                                   void* data) {
      use(event)->driver_callbacks.emplace_back([=] { notify(event, trigger, data); });
      return CL_SUCCESS;
    };
    return driver;
  }

  std::deque<Closure> closures_;
};

}  // namespace clpulse::test
