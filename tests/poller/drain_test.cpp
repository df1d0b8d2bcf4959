// When a wait gives up on a callback. The wait is made from inside the callback, on a scripted
// clock, which is how it looks to the engine when the callback needs the waiter's lock.

#include "poller/scripted_driver.hpp"

namespace {

using clpulse::Duration;
using clpulse::poller::Placement;
using clpulse::poller::Position;
using clpulse::poller::Scope;
using clpulse::test::Script;
using clpulse::test::ScriptedQueue;
using namespace std::chrono_literals;

class StuckCallbacks {
 public:
  /// Whether a wait on a new queue paid for a callback that returns this long after the wait does.
  bool wait_pays(Duration lingers, clpulse::poller::Notify function = Script::call) {
    ScriptedQueue* queue = script_.queue();
    cl_event event = script_.enqueue(queue);
    event->status = CL_COMPLETE;
    bool paid = false;
    const auto wait = [&] {
      Script::tick = 1s;
      paid = !script_.drain(queue);
      CHECK(script_.drain(queue));  // Never twice for one callback.
      Script::tick = 0s;
      Script::now += lingers;
    };
    script_.on(event, 0, CL_COMPLETE, wait, function);
    script_.run_briefly();
    return paid;
  }

 private:
  Script script_;
};

}  // namespace

TEST_CASE_METHOD(StuckCallbacks, "a callback that needs the waiter's lock is paid for once") {
  CHECK(wait_pays(1ms));
  for (int queue = 0; queue < 5; ++queue) CHECK_FALSE(wait_pays(1ms));
}

TEST_CASE_METHOD(StuckCallbacks, "one slow callback changes nothing, and two in a row do") {
  CHECK(wait_pays(300ms));
  CHECK(wait_pays(300ms));
  CHECK_FALSE(wait_pays(300ms));
}

TEST_CASE_METHOD(StuckCallbacks,
                 "other functions are still waited for, and this one is again later") {
  CHECK(wait_pays(1ms));
  CHECK(wait_pays(
      1ms, [](cl_event event, cl_int status, void* data) { Script::call(event, status, data); }));
  CHECK_FALSE(wait_pays(1ms));
  Script::now += 61s;
  CHECK(wait_pays(1ms));
}

TEST_CASE("a wait that proves nothing about earlier commands drains only those that have ended") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event event = script.enqueue(queue);
  script.on(event, 0);
  const Position write = script.enqueue(queue)->watch->position;
  CHECK(script.outstanding({.track = queue, .through = write}));
  CHECK_FALSE(script.outstanding({.track = queue, .through = write, .only_ended = true}));

  event->status = CL_COMPLETE;
  script.engine.poll();
  CHECK(script.outstanding({.track = queue, .through = write, .only_ended = true}));
}

TEST_CASE("a due callback is drained although a later one puts its command behind another") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event older = script.enqueue(queue);
  cl_event newer = script.enqueue(queue);
  older->status = newer->status = CL_COMPLETE;
  script.on(newer, 0);
  script.on(newer, 1);
  script.engine.poll();
  script.on(older, 2);
  script.on(newer, 3);
  const Scope only_ended{.track = queue, .through = Position::last, .only_ended = true};
  const Scope scope = GENERATE(true, false) ? only_ended : Scope{};
  for (int due = 2; due != 0; --due) {
    CHECK(script.outstanding(scope));
    REQUIRE(script.engine.deliver());
  }
  CHECK_FALSE(script.outstanding(scope));
  CHECK(script.engine.lock()->ledger.delivering.empty());
  script.run_briefly();
  CHECK(script.ids() == std::vector{0, 1, 2, 3});
}

TEST_CASE("a drain does not wait for a late callback that waits for its turn") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event older = script.enqueue(queue);
  cl_event failed = script.enqueue(queue);
  older->status = CL_RUNNING;
  failed->status = CL_OUT_OF_RESOURCES;
  script.on(failed, 0, CL_COMPLETE, [&] { script.on(failed, 2); });
  script.engine.poll();
  const Scope scope{script.engine.now(), queue, Position::none, &*failed->watch};
  script.on(older, 1);
  CHECK(scope.outstanding(script.engine.lock()->ledger));
  script.run_briefly();
  REQUIRE(script.ids() == std::vector{0});
  CHECK_FALSE(scope.outstanding(script.engine.lock()->ledger));
}

TEST_CASE("what follows a lane comes before a late callback that waits for its turn") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event older = script.enqueue(queue);
  cl_event newer = script.enqueue(queue);
  newer->status = CL_COMPLETE;
  Script::Closure follower{&script, 2};
  script.on(newer, 0, CL_COMPLETE, [&] {
    script.on(older, 3);
    script.on(newer, 4);
    script.engine.lock()->ledger.follow_lane(*newer->watch, {Script::call, &follower});
  });
  script.on(newer, 1);
  script.engine.poll();
  script.deliver_all();
  CHECK(script.ids() == std::vector{0, 1, 2});
  older->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == std::vector{0, 1, 2, 3, 4});
}

TEST_CASE("a search for due callbacks finds a command that ended behind a pending one") {
  using Search = clpulse::poller::Engine::Search;
  Script script;
  ScriptedQueue* queue = script.queue();
  script.on(script.enqueue(queue, Placement::out_of_turn), 0);
  cl_event overtaker = script.enqueue(queue);
  script.on(overtaker, 1);
  script.run_for(2s);
  script.engine.poll();
  overtaker->status = CL_COMPLETE;
  {
    clpulse::poller::Locked state = script.engine.lock();
    CHECK_FALSE(script.engine.drain_due(state, GENERATE(Search::bounded, Search::thorough), 0s));
  }
  script.engine.poll();  // The one pass that the search would have waited for.
  CHECK(script.outstanding({}));
}

TEST_CASE("a search waits for a visit that is looking for a failure behind a blocked command") {
  using Search = clpulse::poller::Engine::Search;
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event blocked = script.enqueue(queue);
  cl_event failed = script.enqueue(queue);
  queue->blocked_from = blocked->watch->position;
  script.on(blocked, 0);
  script.on(failed, 1);
  script.run_briefly();
  const auto search_is_over_at_once = [&] {
    clpulse::poller::Locked state = script.engine.lock();
    return script.engine.drain_due(state, Search::bounded, 0s);
  };
  CHECK(search_is_over_at_once());

  failed->status = CL_OUT_OF_RESOURCES;
  std::optional<bool> during_visit;
  failed->on_query = [&] { during_visit = search_is_over_at_once(); };
  script.engine.lock()->ledger.disturb(*queue, true);
  script.engine.poll();
  CHECK(during_visit == false);
}

TEST_CASE("a search gives up once on an early callback that holds up a completion") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event older = script.enqueue(queue);
  cl_event newer = script.enqueue(queue);
  newer->status = CL_SUBMITTED;
  script.on(older, 1);
  script.on(newer, 0, CL_SUBMITTED, [&] {
    older->status = CL_COMPLETE;
    script.engine.poll();
    CHECK(script.outstanding({}));
    script.engine.lock()->stalls.give_up({script.engine.now()}, Script::now);
    CHECK_FALSE(script.outstanding({}));
  });
  script.run_briefly();
  CHECK(script.ids() == std::vector{0, 1});
}

TEST_CASE("clFinish drains a command that was not seen enqueued, and a wait on an older one not") {
  Script script;
  ScriptedQueue* queue = script.queue();
  const Position newest = script.enqueue(queue)->watch->position;
  script.on(script.enqueue(queue, Placement::approximate), 0);
  CHECK(script.outstanding({.track = queue, .through = newest, .whole_queue = true}));
  CHECK_FALSE(script.outstanding({.track = queue, .through = newest}));
}
