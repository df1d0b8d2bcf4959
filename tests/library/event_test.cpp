// Tests tagged [async] enqueue a marker behind unfinished work, and those tagged [gates] hold
// commands back with user events. Beignet can do neither.
#include <ctime>
#include <future>

#include "fixtures.hpp"

namespace clpulse::test {

TEST_CASE_METHOD(OnQueue, "an event never recorded is complete") {
  const Event event;
  CHECK(event.query());
  event.synchronize();
  queue.wait_event(event);
  queue.synchronize();
}

TEST_CASE_METHOD(OnQueue, "synchronize outlasts the work that was captured") {
  Event event({.blocking = GENERATE(false, true)});
  const Work work(queue, kMoment);
  event.record(queue);
  event.synchronize();
  CHECK(work.has_ended());
  CHECK(event.query());
}

TEST_CASE_METHOD(OnQueue, "asking again and again is enough to make progress") {
  const Work work(queue, 1ms);
  const Event event = queue.record_event();
  CHECK(eventually([&] { return event.query(); }));
  CHECK(work.has_ended());
}

TEST_CASE_METHOD(OnQueue, "an event captures earlier work and no later work", "[async]") {
  const Work earlier(queue);
  const Event event = queue.record_event(Event({.blocking = GENERATE(false, true)}));
  const Work later(queue);
  const Command followed(later.event());
  CHECK_FALSE(event.query());
  earlier.let_go();
  event.synchronize();
  CHECK_FALSE(later.has_ended());
}

TEST_CASE_METHOD(OnQueue, "recording again replaces the capture, but not for begun waits",
                 "[async]") {
  const Queue idle;
  const Queue waiting;
  Event event;
  const Work first(queue);
  event.record(queue);
  waiting.wait_event(event);
  const Work behind(waiting, 0ms);
  const Command held(behind.event());

  event.record(idle);
  event.synchronize();
  CHECK_FALSE(held.wait_for(kMoment));

  const Work second(idle);
  event.record(idle);
  CHECK_FALSE(event.query());
  first.let_go();
  CHECK(held.wait_for(kPatience));
  CHECK_FALSE(event.query());
}

TEST_CASE_METHOD(OnQueue, "a blocking wait sleeps, also where the driver's wait spins") {
  const auto thread_cpu_ms = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return milliseconds(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
  };
  Event event({.blocking = true});
  const Work work(queue, 60ms);
  event.record(queue);
  const double before = thread_cpu_ms();
  event.synchronize();
  CHECK(thread_cpu_ms() - before < work.length_ms() / 4);
}

TEST_CASE_METHOD(OnQueue, "a query does not wait for a callback") {
  std::atomic<bool> answered = false;
  const Work work(queue, 0ms);
  const Command command(work.event());
  command.on_complete([&](const Completion&) { eventually([&] { return answered.load(); }); });
  const Event event = queue.record_event();
  // A wait would give up on the callback after a second, and say so.
  CHECK(standard_error_of([&] { answered = eventually([&] { return event.query(); }); }).empty());
  command.wait();
}

TEST_CASE("waits let the callbacks of their commands return") {
  const Queue queue({.out_of_order = simulated() != "beignet" && GENERATE(false, true)});
  std::atomic<bool> returned = false;
  const Work work(queue, 1ms);
  const Command command(work.event());
  command.on_complete([&](const Completion&) {
    std::this_thread::sleep_for(kMoment);
    returned = true;
  });
  SECTION("Event") { queue.record_event().synchronize(); }
  SECTION("blocking Event") { queue.record_event(Event({.blocking = true})).synchronize(); }
  SECTION("Queue") { queue.synchronize(); }
  SECTION("Command") { command.wait(); }
  SECTION("wait_any") { wait_any({command}); }
  CHECK(returned);
}

TEST_CASE_METHOD(OnQueue, "synchronize covers a callback that came after the record") {
  std::atomic<bool> returned = false;
  const Work work(queue, 1ms);
  const Event event = queue.record_event(Event({.blocking = GENERATE(false, true)}));
  Command(work.event()).on_complete([&](const Completion&) {
    std::this_thread::sleep_for(4 * kMoment);
    returned = true;
  });
  event.synchronize();
  CHECK(returned);
  queue.synchronize();
}

TEST_CASE_METHOD(OnQueue, "a failure reaches every waiter of an event", "[gates]") {
  cl::UserEvent gate(context);
  const cl::Event gated = marker_behind(gate);
  Event spinning;
  Event sleeping({.blocking = true});
  Event timed({.enable_timing = true});
  Event shared({.interprocess = true});
  for (Event* event : {&spinning, &sleeping, &timed, &shared}) event->record(queue);
  queue.record_event();  // Dropped while it is pending, which POCL 3.1 cannot bear.
  const Event opened = Event::from_ipc_handle(shared.ipc_handle());
  gate.setStatus(CL_OUT_OF_RESOURCES);

  for (const Event& event : {opened, spinning, sleeping, timed, shared}) {
    CHECK(thrown_by<CommandError>([&] { event.synchronize(); }).code() < 0);
    CHECK_THROWS_AS(event.query(), CommandError);
    CHECK_THROWS_AS(Queue().wait_event(event), CommandError);
  }
  CHECK_THROWS_AS(timed.elapsed_time(timed), CommandError);
  timed.record(queue);
  CHECK(timed.elapsed_time(timed) == 0);
}

TEST_CASE_METHOD(OnQueue, "threads may record and wait on one event") {
  Event event({.blocking = GENERATE(false, true)});
  const auto use = [&] {
    for (int round = 0; round < 25; ++round) {
      event.record(queue);
      event.query();
      event.synchronize();
    }
  };
  auto other = std::async(std::launch::async, use);
  use();
  other.get();
  CHECK(event.query());
}

}  // namespace clpulse::test
