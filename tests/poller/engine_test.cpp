#include <thread>

#include "poller/scripted_driver.hpp"

using clpulse::test::Script;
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

TEST_CASE("the event and its queue outlive the program's references, and no longer") {
  Script script;
  cl_event event = script.enqueue(script.queue());
  script.on(event, 1, GENERATE(CL_SUBMITTED, CL_COMPLETE));
  --event->references;
  --event->queue->references;
  event->status = CL_RUNNING;
  script.run_briefly();
  event->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1});
  CHECK(event->references == 0);
  CHECK(event->queue->references == 0);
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
  cl_command_queue queue = script.queue();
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
  CHECK(Script::queries <= 3 * passes);
  CHECK(queues[0]->flushes == 1);
}

TEST_CASE("callbacks behind a known gate cost a few passes a second, and wake when it opens") {
  Script script;
  cl_command_queue queue = script.queue();
  cl_event gate = script.enqueue(nullptr);
  for (int id = 0; id < 10000; ++id) {
    Placement where = Script::placement(script.enqueue(queue));
    where.gated_since = script.engine.gate_epoch();
    where.gate = gate;
    script.on_placed(&script.events.back(), where, id);
  }
  CHECK(script.run_for(10s) < 60);
  script.engine.end_gate_change(script.enqueue(nullptr), CL_COMPLETE);  // Another one.
  CHECK(script.run_for(1s) < 10);
  script.events[1].status = CL_COMPLETE;
  script.engine.end_gate_change(gate, CL_COMPLETE);
  script.run_for(1us);
  CHECK(script.ids() == Ids{0});
}

TEST_CASE("an older command's callback fires behind a newer one that is stuck") {
  Script script;
  cl_command_queue queue = script.queue();
  cl_event older = script.enqueue(queue);
  cl_event stuck = script.enqueue(queue);
  const bool order_known = GENERATE(true, false);
  for (cl_event event : {stuck, older}) {
    Placement where = Script::placement(event);
    if (!order_known) where.order.reset();
    script.on_placed(event, where, event == older ? 1 : 2);
  }
  script.run_briefly();
  older->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1});
}

TEST_CASE("a late callback keeps its turn behind one on an earlier command") {
  Script script;
  cl_command_queue queue = script.queue();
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

TEST_CASE("an old failure is not overtaken behind a newer command that is running") {
  Script script;
  cl_command_queue queue = script.queue();
  for (const cl_int status : {-5, CL_COMPLETE, CL_RUNNING}) script.enqueue(queue)->status = status;
  for (const int id : {2, 0, 1}) {
    script.on_placed(&script.events[id], {.queue = queue, .in_order = true}, id);
  }
  script.run_briefly();
  CHECK(script.ids() == Ids{0, 1});
}

TEST_CASE("a failure behind a running command keeps its turn, but not behind a gated one") {
  Script script;
  cl_command_queue queue = script.queue();
  cl_event head = script.enqueue(queue);
  cl_event failing = script.enqueue(queue);
  script.on(head, 1);
  script.on(failing, 2);
  head->status = GENERATE(CL_RUNNING, CL_QUEUED);
  script.engine.begin_gate_change(-1);
  failing->status = -1;
  script.engine.end_gate_change(nullptr, -1);
  script.run_briefly();
  CHECK(script.ids() == (head->status == CL_RUNNING ? Ids{} : Ids{2}));
  head->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids().size() == 2);
}

TEST_CASE("on an out-of-order queue any one of many commands is found") {
  Script script;
  cl_command_queue queue = script.queue(false);
  for (int id = 0; id < 500; ++id) script.on(script.enqueue(queue), id);
  script.run_briefly();
  const int which = GENERATE(0, 250, 499);
  script.events[which].status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{which});
}

TEST_CASE("an announced user event is never polled") {
  Script script;
  cl_event gate = script.enqueue(nullptr);
  script.on_placed(gate, {.announced = true}, 1);
  script.engine.poll();
  CHECK(script.engine.poll() == kNever);
  script.engine.begin_gate_change(-3);
  gate->status = -3;
  script.engine.end_gate_change(gate, -3);
  script.run_for(1us);
  CHECK(script.deliveries == Deliveries{{1, -3}});
}

TEST_CASE("a running callback holds its own lane, and no other") {
  Script script;
  cl_command_queue queue = script.queue();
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
  cl_command_queue queue = script.queue();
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
  script.engine.stop(true);
  CHECK(script.on(event, 2) == Engine::kStopped);
  REQUIRE(event->driver_callbacks.size() == 1);
  event->driver_callbacks[0]();

  script.engine.resume();
  event->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids() == Ids{1});
  CHECK(event->references == 1);
}

TEST_CASE("a cover that gave up is not paid for again on that queue") {
  Script script(1ns);
  cl_command_queue queue = script.queue();
  cl_command_queue other = script.queue();
  script.on(script.enqueue(queue), 1);
  script.on(script.enqueue(other), 2);
  const auto cover = [&](cl_command_queue which) {
    return script.engine.cover({.began = script.engine.now(), .queue = which});
  };
  Script::tick = 1ns;
  CHECK_FALSE(cover(queue));
  CHECK(cover(queue));
  CHECK_FALSE(cover(other));
}
