// Where a query can block, the poller awaits the driver's callback and does not ask. That callback
// may come late, so a command that was not asked about is not known to be pending.

#include <vector>

#include "poller/scripted_driver.hpp"

namespace {

using clpulse::poller::Engine;
using clpulse::test::Script;
using clpulse::test::ScriptedQueue;
using namespace std::chrono_literals;

// A new command with a callback, as the core registers it on such a queue.
cl_event enqueue_with_hint(Script& script, ScriptedQueue* queue, int id) {
  cl_event event = script.enqueue(queue);
  script.on(event, id);
  event->watch->hint = clpulse::poller::Watch::Hint::armed;
  queue->request_hint(event);
  return event;
}

// As before a destructor callback, but without waiting for the passes.
void begin_search(Script& script) {
  clpulse::poller::Locked state = script.engine.lock();
  CHECK_FALSE(script.engine.drain_due(state, Engine::Search::bounded, 0s));
}

}  // namespace

TEST_CASE("a command whose hint is awaited is not asked about") {
  Script script;
  ScriptedQueue* queue = script.queue(GENERATE(true, false));
  queue->awaits_hints = true;
  cl_event event = enqueue_with_hint(script, queue, 0);
  script.run_briefly();
  event->status = CL_COMPLETE;
  script.run_briefly();
  CHECK(script.ids().empty());
  CHECK(ScriptedQueue::queries == 0);

  event->driver_callbacks.at(0)();
  script.run_briefly();
  CHECK(script.ids() == std::vector{0});
}

TEST_CASE("a search that begins during a visit lets no command pass one whose hint is late") {
  Script script;
  ScriptedQueue* queue = script.queue();
  queue->awaits_hints = true;
  cl_event unhinted = script.enqueue(queue);
  script.observe(unhinted);
  cl_event older = enqueue_with_hint(script, queue, 0);
  cl_event newer = enqueue_with_hint(script, queue, 2);
  unhinted->status = older->status = newer->status = CL_COMPLETE;
  unhinted->on_query = [&] {
    script.on(newer, 1, CL_RUNNING);
    begin_search(script);
  };
  script.run_briefly();
  CHECK(script.ids() == std::vector{0, 1, 2});
}

TEST_CASE("a search that begins during a visit finds a command whose hint is late") {
  Script script;
  ScriptedQueue* queue = script.queue(false);
  queue->awaits_hints = true;
  queue->hints_allowed = false;
  cl_event unhinted = script.enqueue(queue);
  script.observe(unhinted);
  constexpr int kCommands = 100;  // More than a pass asks about.
  std::vector<cl_event> hinted(kCommands);
  for (int id = 0; id < kCommands; ++id) hinted[id] = enqueue_with_hint(script, queue, id);
  script.engine.poll();

  hinted[kCommands / 2]->status = CL_COMPLETE;
  unhinted->on_query = [&] { begin_search(script); };
  script.engine.lock()->ledger.hurry(*unhinted->watch);
  script.engine.poll();
  REQUIRE_FALSE(unhinted->on_query);
  script.engine.poll();  // The one pass that the search would have waited for.
  CHECK(script.outstanding({}));
}
