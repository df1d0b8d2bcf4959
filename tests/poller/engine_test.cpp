#include <thread>

#include "poller/scripted_driver.hpp"

using clpulse::kNever;
using clpulse::test::Script;
using clpulse::test::ScriptedQueue;
using namespace clpulse::poller;
using namespace std::chrono_literals;
using Ids = std::vector<int>;
using Deliveries = std::vector<Script::Delivery>;

TEST_CASE("a callback flushes, waits for the end, and confirms it first") {
  Script script;
  cl_event event = script.enqueue(script.queue());
  script.on(event, 1, CL_COMPLETE, [&] { CHECK(event->waited_on); });
  script.run_briefly();
  CHECK(event->queue->flushes == 1);
  CHECK(script.ids().empty());

  event->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.deliveries == Deliveries{{1, CL_COMPLETE}});
  CHECK(script.engine.poll() == kNever);
}

TEST_CASE("the event outlives the program's references, and no longer") {
  Script script;
  cl_event event = script.enqueue(script.queue());
  script.on(event, 1, GENERATE(CL_SUBMITTED, CL_COMPLETE));
  --event->references;
  event->status = CL_RUNNING;
  script.run_briefly();
  event->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1});
  CHECK(event->references == 0);
}

TEST_CASE("skipped states fire in order, each with its own status or the error") {
  Script script;
  cl_event event = script.enqueue(script.queue(GENERATE(true, false)));
  int id = 0;
  for (const cl_int state : {CL_COMPLETE, CL_RUNNING, CL_SUBMITTED, CL_RUNNING})
    script.on(event, id++, state);
  SECTION("success") {
    event->status = CL_COMPLETE;
    script.run_briefly();
    CHECK(script.deliveries ==
          Deliveries{{2, CL_SUBMITTED}, {1, CL_RUNNING}, {3, CL_RUNNING}, {0, CL_COMPLETE}});
  }
  SECTION("failure after submission") {
    event->status = CL_SUBMITTED;
    script.run_briefly();
    event->status = -7;
    script.run_briefly();
    CHECK(script.deliveries == Deliveries{{2, CL_SUBMITTED}, {1, -7}, {3, -7}, {0, -7}});
  }
}

TEST_CASE("an error from the driver's wait overrides a polled completion, for that event alone") {
  Script script;
  ScriptedQueue* queue = script.queue();
  for (int id = 0; id < 3; ++id) script.on(script.enqueue(queue), id);
  for (auto& event : script.events) event.status = CL_COMPLETE;
  script.events[1].wait_result = -14;
  script.run_briefly();
  CHECK(script.deliveries == Deliveries{{0, CL_COMPLETE}, {1, -14}, {2, CL_COMPLETE}});
}

TEST_CASE("a pass costs one query for each in-order queue, and a burst one flush") {
  Script script;
  const std::array queues{script.queue(), script.queue(), script.queue()};
  for (int id = 0; id < 3000; ++id) script.on(script.enqueue(queues[id % 3]), id);
  const int passes = script.run_for(1s);
  CHECK(ScriptedQueue::queries <= 3 * passes);
  CHECK(queues[0]->flushes == 1);
}

TEST_CASE("blocked callbacks cost a pass a second, and wake when they are freed") {
  Script script;
  ScriptedQueue* queue = script.queue();
  queue->blocked_from = Position{1};
  for (int id = 0; id < 10000; ++id) script.on(script.enqueue(queue), id);
  CHECK(script.run_for(10s) < 20);
  script.events[0].status = CL_COMPLETE;
  script.disturb(queue, false);
  script.run_for(1us);
  CHECK(script.ids() == Ids{0});
}

TEST_CASE("a blocked command that ends unannounced is found within a second") {
  Script script;
  ScriptedQueue* queue = script.queue();
  queue->blocked_from = Position{1};
  cl_event event = script.enqueue(queue);
  script.on(event, 1);
  script.run_for(GENERATE(1ms, 400ms, 10000ms));
  event->status = GENERATE(CL_COMPLETE, CL_OUT_OF_RESOURCES);
  script.run_for(1s);
  CHECK(script.ids() == Ids{1});
}

TEST_CASE("a pass, and a search for due callbacks, ask nothing of other queues that are blocked") {
  Script script;
  for (int id = 0; id < 1000; ++id) {
    ScriptedQueue* queue = script.queue();
    queue->blocked_from = Position{1};
    script.on(script.enqueue(queue), id);
  }
  script.run_for(2s);
  script.engine.poll();
  ScriptedQueue::queries = 0;
  cl_event event = script.enqueue(script.queue());
  event->status = CL_COMPLETE;
  script.on(event, -1);
  script.engine.poll();
  script.deliver_all();
  Locked state = script.engine.lock();
  CHECK(script.engine.drain_due(state, Engine::Search::bounded));
  state.unlock();
  script.engine.poll();
  CHECK(script.ids() == Ids{-1});
  CHECK(ScriptedQueue::queries == 1);
}

TEST_CASE("an older command's callback fires behind a newer one that is stuck") {
  Script script;
  ScriptedQueue* queue = script.queue();
  const Placement placement = GENERATE(Placement::exact, Placement::approximate);
  cl_event older = script.enqueue(queue, placement);
  script.on(script.enqueue(queue, placement), 2);
  script.on(older, 1);
  script.run_briefly();
  older->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1});
}

TEST_CASE("a late callback keeps its turn behind one on an earlier command") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event first = script.enqueue(queue);
  cl_event second = script.enqueue(queue);
  first->status = CL_COMPLETE;
  second->status = GENERATE(CL_COMPLETE, -5);
  script.on(second, 0);
  script.engine.poll();
  script.on(first, 1);
  script.on(second, 2);
  script.run_briefly();
  CHECK(script.ids() == Ids{0, 1, 2});
  CHECK(script.deliveries.back().status == second->status);
}

TEST_CASE("callbacks keep their order when they are registered in the middle of a poll") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event first = script.enqueue(queue);
  cl_event second = script.enqueue(queue);
  first->status = second->status = CL_COMPLETE;
  script.observe(second);
  second->on_query = [&] {
    script.on(first, 1);
    script.on(second, 2);
  };
  script.run_briefly();
  CHECK(script.ids() == Ids{1, 2});
}

TEST_CASE("an old failure is not overtaken behind a newer command that is running") {
  Script script;
  ScriptedQueue* queue = script.queue();
  for (const cl_int status : {-5, CL_COMPLETE, CL_RUNNING}) {
    script.enqueue(queue, Placement::approximate)->status = status;
  }
  for (const int id : {2, 0, 1}) script.on(&script.events[id], id);
  script.run_briefly();
  CHECK(script.ids() == Ids{0, 1});
}

TEST_CASE("where nothing overtakes, a command that reads complete early keeps its turn") {
  Script script;
  ScriptedQueue* queue = script.queue();
  queue->never_overtakes = true;
  cl_event head = script.enqueue(queue);
  cl_event awaited = script.enqueue(queue);
  script.on(head, 1);
  script.on(awaited, 2);
  head->status = CL_SUBMITTED;
  awaited->status = CL_COMPLETE;
  script.run_for(5s);
  CHECK(script.ids().empty());
  head->status = CL_COMPLETE;
  script.run_for(1s);
  CHECK(script.ids() == Ids{1, 2});
}

TEST_CASE("a failure behind a running command keeps its turn, but not behind a blocked one") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event head = script.enqueue(queue);
  cl_event failing = script.enqueue(queue);
  script.on(head, 1);
  script.on(failing, 2);
  head->status = GENERATE(CL_RUNNING, CL_QUEUED);
  failing->status = -1;
  script.disturb(queue, true);
  script.run_briefly();
  CHECK(script.ids() == (head->status == CL_RUNNING ? Ids{} : Ids{2}));
  head->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids().size() == 2);
}

TEST_CASE("on an out-of-order queue any one of many commands is found") {
  Script script;
  ScriptedQueue* queue = script.queue(false);
  for (int id = 0; id < 500; ++id) script.on(script.enqueue(queue), id);
  script.run_briefly();
  const int which = GENERATE(0, 250, 499);
  script.events[which].status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{which});
}

TEST_CASE("a user event that a hook signals is never polled") {
  Script script;
  cl_event user_event = script.enqueue(script.queue(false));
  user_event->queue->signalled_by_hook = true;
  script.on(user_event, 1);
  script.engine.poll();
  CHECK(script.engine.poll() == kNever);
  user_event->status = -3;
  script.engine.lock()->ledger.hurry(*user_event->watch);
  script.run_for(1us);
  CHECK(script.deliveries == Deliveries{{1, -3}});
}

TEST_CASE("a running callback holds its own lane, and no other") {
  Script script;
  ScriptedQueue* queue = script.queue();
  script.on(script.enqueue(queue), 1, CL_COMPLETE, [&] {
    script.run_briefly();  // As the standby would.
    CHECK(script.ids() == Ids{1, 3});
  });
  script.on(script.enqueue(queue), 2);
  script.on(script.enqueue(script.queue()), 3);
  for (auto& event : script.events) event.status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1, 3, 2});
}

TEST_CASE("hints are trusted only when they come from a thread of the driver's") {
  Script script;
  ScriptedQueue* queue = script.queue();
  const bool from_driver_thread = GENERATE(true, false);
  cl_event first = script.enqueue(queue);
  script.on(first, 1);
  script.run_briefly();
  REQUIRE(first->driver_callbacks.size() == 1);
  first->status = CL_COMPLETE;
  from_driver_thread ? std::thread(first->driver_callbacks[0]).join()
                     : first->driver_callbacks[0]();
  script.run_for(1us);
  CHECK(script.ids() == Ids{1});

  cl_event second = script.enqueue(queue);
  script.on(second, 2);
  CHECK((script.run_for(100ms) < 100) == from_driver_thread);
  second->status = CL_COMPLETE;  // And this hint never comes.
  script.run_for(100ms);
  CHECK(script.ids() == Ids{1, 2});
}

TEST_CASE("stopping hands pending callbacks to the driver, and refuses new ones") {
  Script script;
  cl_event event = script.enqueue(script.queue());
  script.on(event, 1);
  script.engine.stop(true, false);
  CHECK(script.on(event, 2) == Engine::kStopped);
  REQUIRE(event->driver_callbacks.size() == 1);
  event->driver_callbacks[0]();

  script.engine.resume();
  event->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1});
  CHECK(event->references == 1);
}

TEST_CASE("a command that can overtake a blocked one is found soon, however long that has waited") {
  Script script;
  ScriptedQueue* queue = script.queue();
  script.on(script.enqueue(queue, Placement::out_of_turn), 1);
  script.run_for(10s);
  cl_event later = script.enqueue(queue);
  script.on(later, 2);
  script.run_for(1ms);
  later->status = CL_COMPLETE;
  script.run_for(2ms);
  CHECK(script.ids() == Ids{2});
}

TEST_CASE("a slow answer that a command is pending leaves no backlog") {
  Script script;
  cl_event event = script.enqueue(script.queue());
  script.observe(event);
  event->on_query = [] { Script::now += 5ms; };
  script.engine.poll();
  CHECK(script.engine.lock()->last_full_pass == 1);
}

TEST_CASE("a late callback stays ahead of later commands, whatever its own command's placement") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event older = script.enqueue(
      queue, GENERATE(Placement::exact, Placement::overlapped, Placement::out_of_turn));
  cl_event newer = script.enqueue(queue, GENERATE(Placement::exact, Placement::out_of_turn));
  script.on(older, 0);
  script.observe(newer);
  older->status = CL_COMPLETE;
  script.engine.poll();
  if (GENERATE(false, true)) script.deliver_all();
  script.on(older, 1);
  script.on(newer, 2);
  newer->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{0, 1, 2});
}

TEST_CASE("a command whose position is not exact stays ahead of later ones that are observed") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event first = script.enqueue(queue, GENERATE(Placement::overlapped, Placement::approximate));
  cl_event second = script.enqueue(queue);
  script.observe(second);
  script.on(first, 1);
  script.on(second, 2);
  first->status = second->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1, 2});
}

TEST_CASE("a command stays ahead of a later, observed one whose call overlapped others") {
  Script script;
  ScriptedQueue* queue = script.queue();
  cl_event first = script.enqueue(queue);
  cl_event second = script.enqueue(queue, Placement::overlapped);
  script.observe(second);
  script.on(first, 1);
  script.on(second, 2);
  first->status = second->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1, 2});
}
