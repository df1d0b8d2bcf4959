#include <future>

#include "fixtures.hpp"

namespace clpulse::test {

TEST_CASE_METHOD(OnQueue, "an adopted queue outlives the program's reference") {
  const Queue adopted{cl::CommandQueue(context, cl::Device(queue.device(), true))};
  CHECK(adopted.context() == context.get());
  CHECK(adopted == Queue(adopted.get()));
  CHECK_FALSE(adopted == queue);
  const Work work(adopted, 1ms);
  adopted.synchronize();
  CHECK(work.has_ended());
}

TEST_CASE_METHOD(OnQueue, "guards nest, and belong to their thread") {
  const Queue initial = Queue::current();
  const Queue inner;
  {
    const QueueGuard outer_guard(queue);
    {
      const QueueGuard inner_guard(inner);
      CHECK(Queue::current() == inner);
      CHECK(std::async(std::launch::async, Queue::current).get() == initial);
    }
    CHECK(Queue::current() == queue);
    const Work work(queue, kMoment);
    Event event;
    event.record();
    event.synchronize();
    CHECK(work.has_ended());
  }
  CHECK(Queue::current() == initial);
}

TEST_CASE_METHOD(OnQueue, "query tells a busy queue from an idle one", "[async]") {
  CHECK(eventually([&] { return queue.query(); }));
  const Work work(queue);
  CHECK_FALSE(queue.query());
  CHECK_FALSE(queue.query());
  work.let_go();
  CHECK(eventually([&] { return queue.query(); }));
  CHECK(work.has_ended());
}

TEST_CASE_METHOD(OnQueue, "a queue waits for another that nobody flushes") {
  const Queue other;
  const Work first(other, kMoment);
  SECTION("through an Event") { queue.wait_event(other.record_event()); }
  SECTION("through a Command") { queue.wait_event(Command(first.event())); }
  const Work second(queue, 0ms);
  REQUIRE(Command(second.event()).future().wait_for(kPatience) == std::future_status::ready);
  CHECK(first.has_ended());
}

TEST_CASE_METHOD(OnQueue, "a queue waits for one of another context", "[gates]") {
  const cl::Device device(queue.device(), true);
  const Queue other(cl::Context(device), device);
  const Work first(other);
  queue.wait_event(other.record_event());
  const Work second(queue, 0ms);
  CHECK_FALSE(Command(second.event()).wait_for(kMoment));
  first.let_go();
  queue.synchronize();
  CHECK(second.has_ended());
}

TEST_CASE_METHOD(OnQueue, "a failure in another context reaches the queue's next wait", "[gates]") {
  const cl::Device device(queue.device(), true);
  cl::UserEvent foreign{cl::Context(device)};
  const Command command(foreign);
  queue.wait_event(command);
  // It has no event, which POCL 3.1 would not survive if it failed.
  plain.enqueueMarkerWithWaitList();
  foreign.setStatus(CL_OUT_OF_RESOURCES);
  if (GENERATE(false, true)) plain.finish();
  CHECK(thrown_by<CommandError>([&] { queue.synchronize(); }).code() == CL_OUT_OF_RESOURCES);
  queue.synchronize();
}

TEST_CASE_METHOD(OnQueue, "such a failure passes on to a queue that waits for this one",
                 "[gates]") {
  const cl::Device device(queue.device(), true);
  cl::UserEvent foreign{cl::Context(device)};
  const Queue next;
  queue.wait_event(Command(foreign));
  next.wait_event(queue.record_event());
  const Event last = next.record_event();
  foreign.setStatus(CL_OUT_OF_RESOURCES);
  CHECK_THROWS_AS(last.synchronize(), CommandError);
}

TEST_CASE("a host function runs in queue order, and holds back later commands", "[gates]") {
  const Queue queue({.out_of_order = GENERATE(false, true)});
  const Work before(queue, kMoment);
  std::promise<bool> entered;
  auto in_order = entered.get_future();
  std::atomic<bool> may_return = false;
  queue.enqueue_host_function([&, entered = std::move(entered)]() mutable {
    entered.set_value(before.has_ended());
    eventually([&] { return may_return.load(); });
  });
  const Work after(queue, 0ms);
  CHECK(in_order.get());
  CHECK_FALSE(Command(after.event()).wait_for(kMoment));
  CHECK_FALSE(after.has_begun());
  may_return = true;
  queue.synchronize();
  CHECK(after.has_ended());
}

TEST_CASE_METHOD(OnQueue, "a host function runs where a batch completes as one", "[.no-clock]") {
  std::promise<void> called;
  queue.enqueue_host_function([&] { called.set_value(); });
  REQUIRE(called.get_future().wait_for(kPatience) == std::future_status::ready);
  queue.synchronize();
}

TEST_CASE_METHOD(OnQueue, "host functions keep their order, also past one that throws", "[gates]") {
  std::string order;
  const std::string said = standard_error_of([&] {
    for (const char letter : std::string("abcdefgh")) {
      queue.enqueue_host_function([&order, letter] {
        order += letter;
        if (letter == 'c') throw std::runtime_error("no such file");
      });
    }
    queue.synchronize();
  });
  CHECK(order == "abcdefgh");
  CHECK(contains(said, "no such file"));
}

TEST_CASE_METHOD(OnQueue, "a callback may finish a queue that holds a host function", "[gates]") {
  const Work work(queue);
  const Command command(work.event());
  std::atomic<bool> called = false;
  std::atomic<bool> finished = false;
  command.on_complete([&](const Completion&) {
    queue.synchronize();
    finished = called.load();
  });
  queue.enqueue_host_function([&] { called = true; });
  work.let_go();
  CHECK(eventually([&] { return finished.load(); }));
  command.wait();
}

TEST_CASE_METHOD(OnQueue, "a host function behind a failure is skipped", "[gates]") {
  cl::UserEvent gate(context);
  queue.wait_event(Command(gate));
  const auto called = std::make_shared<std::atomic<bool>>(false);
  queue.enqueue_host_function([called] { *called = true; });
  const Event after = queue.record_event();
  gate.setStatus(CL_OUT_OF_RESOURCES);
  CHECK_THROWS_AS(after.synchronize(), CommandError);
  CHECK(eventually([&] { return called.use_count() == 1; }));
  CHECK_FALSE(*called);
}

TEST_CASE_METHOD(OnQueue, "what needs a gate is refused where gates do not hold", "[.no-gates]") {
  CHECK_THROWS_AS(queue.enqueue_host_function([] {}), UnsupportedError);
  CHECK_THROWS_AS(queue.wait_event(Event({.interprocess = true})), UnsupportedError);
  cl::UserEvent user(context);
  CHECK_THROWS_AS(queue.wait_event(Command(user)), UnsupportedError);
  user.setStatus(CL_COMPLETE);
  queue.synchronize();
}

TEST_CASE("a driver that is not thread-safe is refused without the layer", "[.refused]") {
  CHECK(contains(thrown_by<UnsupportedError>(Queue::current).what(), "clpulse run"));
  const cl::Context context(CL_DEVICE_TYPE_ALL);
  const cl::CommandQueue queue(context);
  cl::Event marker;
  queue.enqueueMarkerWithWaitList(nullptr, &marker);
  CHECK_THROWS_AS(Queue(queue), UnsupportedError);
  CHECK_THROWS_AS(Command(marker), UnsupportedError);
  CHECK_THROWS_AS(Command(cl::UserEvent(context)), UnsupportedError);
  queue.finish();
}

}  // namespace clpulse::test
