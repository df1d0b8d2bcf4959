// The hand-over of polling between threads. Callbacks block until the test lets them go, so each
// step can only happen through a hand-over, however the threads are scheduled.

#include <atomic>
#include <functional>
#include <future>
#include <thread>

#include "poller/scripted_driver.hpp"

namespace {

using Standby = clpulse::poller::PoolState::Standby;
using clpulse::test::Script;
using namespace std::chrono_literals;

struct BlockingCallback {
  std::promise<std::thread::id> entered;
  std::promise<void> may_return;

  static void CL_CALLBACK call(cl_event, cl_int, void* data) {
    static_cast<Script::Closure*>(data)->action();
  }

  /// Registers it on a new command that is complete, and returns the thread that it runs on.
  std::future<std::thread::id> start(Script& script, clpulse::test::ScriptedQueue* queue) {
    cl_event event = script.enqueue(queue);
    event->status = CL_COMPLETE;
    return start(script, event);
  }
  std::future<std::thread::id> start(Script& script, cl_event event) {
    std::future<std::thread::id> thread = entered.get_future();
    const auto block = [this, permission = may_return.get_future().share()] {
      entered.set_value(std::this_thread::get_id());
      permission.wait_for(60s);
    };
    script.on(event, 0, CL_COMPLETE, block, call);
    return thread;
  }
};

std::thread::id await_thread(std::future<std::thread::id>& thread) {
  REQUIRE(thread.wait_for(30s) == std::future_status::ready);
  return thread.get();
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

bool comes_to(Script& script, std::size_t threads) {
  return eventually([&] { return script.engine.lock()->pool.threads == threads; });
}

/// The command is complete from the first query after `ended` is set.
cl_event ends_with(const std::atomic<bool>& ended, cl_event event) {
  event->on_query = [&ended, event] {
    if (ended) {
      event->status = CL_COMPLETE;
    } else {
      ends_with(ended, event);
    }
  };
  return event;
}

}  // namespace

TEST_CASE("polling passes to another thread each time that the leader blocks in a callback") {
  std::array<BlockingCallback, 4> callbacks;
  Script script(clpulse::poller::Engine::Options{.patience = 60s});
  std::vector<std::thread::id> threads;
  for (std::size_t i = 0; i < 3; ++i) {
    auto thread = callbacks.at(i).start(script, script.queue());
    threads.push_back(await_thread(thread));
    CHECK(std::ranges::count(threads, threads.back()) == 1);
    CHECK(script.engine.lock()->pool.term == i + 1);
  }

  // The first lane stays taken although its thread no longer leads.
  auto behind_first = callbacks[3].start(script, &script.queues.front());
  callbacks[2].may_return.set_value();
  CHECK(script.drain(&script.queues.back()));
  CHECK(behind_first.wait_for(0s) == std::future_status::timeout);
  callbacks[0].may_return.set_value();
  await_thread(behind_first);

  for (const std::size_t i : {1, 3}) callbacks.at(i).may_return.set_value();
  CHECK(comes_to(script, 0));
}

TEST_CASE("polling passes on when a callback blocks and the program makes no further call") {
  std::atomic<bool> first_ended = false;
  std::atomic<bool> second_ended = false;
  std::array<BlockingCallback, 2> callbacks;
  auto& [first, second] = callbacks;
  Script script(clpulse::poller::Engine::Options{.patience = 60s});
  auto in_first = first.start(script, ends_with(first_ended, script.enqueue(script.queue())));
  auto in_second = second.start(script, ends_with(second_ended, script.enqueue(script.queue())));
  // From here on, only the leader can call the standby.
  REQUIRE(eventually([&] { return script.engine.lock()->pool.standby != Standby::watching; }));

  first_ended = true;
  const std::thread::id blocked = await_thread(in_first);
  second_ended = true;
  CHECK(await_thread(in_second) != blocked);
  for (BlockingCallback& callback : callbacks) callback.may_return.set_value();
  CHECK(comes_to(script, 0));
}

TEST_CASE("polling passes on when a callback blocks amid brief ones, whichever its place") {
  const int ahead = GENERATE(range(1, 6));
  std::atomic<int> returned = 0;
  std::array<BlockingCallback, 5> callbacks;
  auto& [gate, amid, behind, second_leader, third_leader] = callbacks;
  // The clock stands still, so that every callback counts as brief.
  Script script(clpulse::poller::Engine::Options{.clock = [] { return Script::now; }});
  auto* queue = script.queue();
  auto in_gate = gate.start(script, queue);
  await_thread(in_gate);
  // As late callbacks of one command they are due at once, with no poll to replace the leader for.
  cl_event event = &script.events.front();
  for (int i = 0; i < ahead; ++i)
    script.on(event, 0, CL_COMPLETE, [&] { ++returned; }, BlockingCallback::call);
  auto in_amid = amid.start(script, event);
  auto in_behind = behind.start(script, event);
  gate.may_return.set_value();
  const std::thread::id first = await_thread(in_amid);
  CHECK(returned == ahead);
  CHECK(script.engine.lock()->pool.term == 1);

  auto in_second = second_leader.start(script, script.queue());
  CHECK(await_thread(in_second) != first);
  CHECK(in_behind.wait_for(0s) == std::future_status::timeout);
  behind.may_return.set_value();
  amid.may_return.set_value();
  await_thread(in_behind);
  CHECK(script.drain(queue));

  // The first thread has come back, and the second is still away.
  auto in_third = third_leader.start(script, script.queue());
  await_thread(in_third);
  second_leader.may_return.set_value();
  third_leader.may_return.set_value();
}

TEST_CASE("polling passes to another thread when the leader blocks in a query") {
  std::promise<void> asked;
  std::promise<void> may_answer;
  std::array<BlockingCallback, 2> callbacks;
  Script script(clpulse::poller::Engine::Options{.patience = 60s});
  cl_event slow = script.enqueue(script.queue());
  slow->status = CL_COMPLETE;
  slow->on_query = [&] {
    asked.set_value();
    may_answer.get_future().wait_for(60s);
  };
  script.on(slow, 0, CL_COMPLETE, [] {}, BlockingCallback::call);
  REQUIRE(asked.get_future().wait_for(30s) == std::future_status::ready);

  auto behind = callbacks[0].start(script, &script.queues.front());
  auto elsewhere = callbacks[1].start(script, script.queue());
  await_thread(elsewhere);
  CHECK(behind.wait_for(0s) == std::future_status::timeout);
  may_answer.set_value();
  await_thread(behind);
  for (BlockingCallback& callback : callbacks) callback.may_return.set_value();
  CHECK(comes_to(script, 0));
}

TEST_CASE("the last thread ends when nothing is watched, and another starts when something is") {
  std::array<BlockingCallback, 2> callbacks;
  Script script(clpulse::poller::Engine::Options{});
  for (BlockingCallback& callback : callbacks) {
    auto thread = callback.start(script, script.queue());
    await_thread(thread);
    callback.may_return.set_value();
    CHECK(comes_to(script, 0));
  }
}
