#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "fixtures.hpp"

namespace clpulse::test {
namespace {

bool readable(int descriptor, std::chrono::milliseconds limit) {
  pollfd entry{descriptor, POLLIN, 0};
  return poll(&entry, 1, static_cast<int>(limit.count())) == 1 && entry.revents == POLLIN;
}

template <typename T>
bool ready(const std::future<T>& future, Clock::duration limit = kPatience) {
  return future.wait_for(limit) == std::future_status::ready;
}

// A coroutine that starts at once, and tells its result through a future.
struct Task {
  struct promise_type {
    std::promise<std::thread::id> result;
    Task get_return_object() { return {result.get_future()}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(std::thread::id thread) { result.set_value(thread); }
    void unhandled_exception() { result.set_exception(std::current_exception()); }
  };
  std::future<std::thread::id> resumed_on;
};

Task await_command(cl_event event) {
  co_await Command(event);
  co_return std::this_thread::get_id();
}

}  // namespace

TEST_CASE_METHOD(OnQueue, "a callback fires by itself on another thread, with the results there") {
  std::vector<int> sent(256);
  std::iota(sent.begin(), sent.end(), 1);
  std::vector<int> received(sent.size());
  const std::size_t bytes = sent.size() * sizeof(int);
  const cl::Buffer buffer(context, CL_MEM_COPY_HOST_PTR, bytes, sent.data());
  std::promise<bool> promise;  // It makes the closure one that can only be moved.
  auto right = promise.get_future();
  {
    const Queue dropped;
    cl::Event read;
    cl::CommandQueue(dropped).enqueueReadBuffer(buffer, CL_FALSE, 0, bytes, received.data(),
                                                nullptr, &read);
    Command(read).on_complete(
        [&, promise = std::move(promise),
         caller = std::this_thread::get_id()](const Completion& done) mutable {
          promise.set_value(done.status == CL_COMPLETE && done.timestamps && received == sent &&
                            std::this_thread::get_id() != caller);
        });
  }
  REQUIRE(ready(right));
  CHECK(right.get());
}

TEST_CASE_METHOD(OnQueue, "callbacks run once each, in order, whichever of them throw") {
  std::vector<int> order;
  const std::string said = standard_error_of([&] {
    for (int i = 0; i < 40; i += 2) {
      const Work work(queue, 0ms);
      const Command command(work.event());
      command.on_complete([&order, i](const Completion&) {
        order.push_back(i);
        if (i == 4) throw std::runtime_error("out of cheese");
        if (i == 8) throw 8;
      });
      command.on_complete([&order, i](const Completion&) { order.push_back(i + 1); });
    }
    queue.synchronize();
  });
  std::vector<int> expected(40);
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(order == expected);
  CHECK(contains(said, "clpulse: a callback threw an exception: out of cheese"));
  CHECK(contains(said, "not a std::exception"));
}

TEST_CASE_METHOD(OnQueue, "a callback may wait in every way for later commands of its queue") {
  const Work first(queue);
  const Work second(queue, 1ms);
  const Command earlier(first.event());
  const Command later(second.event());
  std::atomic<bool> saw_end = false;
  earlier.on_complete([&](const Completion&) {
    later.future().get();
    later.wait();
    queue.synchronize();
    saw_end = second.has_ended();
  });
  first.let_go();
  CHECK(eventually([&] { return saw_end.load(); }));
  earlier.wait();
}

TEST_CASE_METHOD(OnQueue, "a callback that needs the waiter's lock takes the wait from no other",
                 "[.][slow]") {
  std::atomic<bool> let_go = false;
  std::atomic<bool> returned = false;
  const Command stuck(Work(queue, 0ms).event());
  stuck.on_complete([&](const Completion&) {
    eventually([&] { return let_go.load(); });
    returned = true;
  });
  CHECK(contains(standard_error_of([&] { stuck.wait(); }), "a wait gave up"));
  let_go = true;
  REQUIRE(eventually([&] { return returned.load(); }));

  const Queue other;
  const Command later(Work(other, 0ms).event());
  const auto drained = std::make_shared<std::atomic<bool>>(false);
  later.on_complete([drained](const Completion&) {
    std::this_thread::sleep_for(kMoment);
    *drained = true;
  });
  later.wait();
  CHECK(*drained);
}

TEST_CASE_METHOD(OnQueue, "every kind of waiter is held until the command ends") {
  const Work work(queue);
  const Command command(work.event());
  auto future = command.future();
  const int descriptor = command.file_descriptor();
  Task task = await_command(work.event().get());

  const auto began = Clock::now();
  CHECK_FALSE(command.wait_for(kMoment));
  CHECK_FALSE(command.wait_until(std::chrono::system_clock::now() + kMoment));
  CHECK(Clock::now() - began >= 2 * kMoment);
  CHECK_FALSE(command.wait_for(-1s));
  CHECK_FALSE(command.wait_until(Clock::time_point::min()));
  CHECK_FALSE(command.query());
  CHECK(command.status() > CL_COMPLETE);
  CHECK_FALSE(ready(future, 0s));
  CHECK_FALSE(readable(descriptor, 0ms));
  CHECK_FALSE(ready(task.resumed_on, 0s));

  work.let_go();
  CHECK(readable(descriptor, kPatience));
  CHECK(command.query());
  CHECK(command.status() == CL_COMPLETE);
  CHECK(command.wait_for(0s));
  REQUIRE(ready(future));
  future.get();
  REQUIRE(ready(task.resumed_on));
  CHECK(task.resumed_on.get() != std::this_thread::get_id());
}

TEST_CASE_METHOD(OnQueue, "every kind of waiter works on a command that ended long ago") {
  const Work work(queue, 0ms);
  work.event().wait();
  int descriptor = -1;
  {
    const Command command(work.event());
    CHECK(cl::Event(command).get() == work.event().get());
    CHECK(ready(command.future()));
    CHECK(ready(await_command(command.get()).resumed_on));
    descriptor = command.file_descriptor();
    CHECK(command.file_descriptor() == descriptor);
    CHECK(readable(descriptor, kPatience));
    std::uint64_t count = 0;
    CHECK(read(descriptor, &count, sizeof count) == sizeof count);
    CHECK(readable(descriptor, 0ms));
  }
  CHECK(eventually([&] { return fcntl(descriptor, F_GETFD) == -1; }));
}

TEST_CASE_METHOD(OnQueue, "a command can be adopted after its queue is gone", "[released-queue]") {
  cl::Event marker;
  {
    const cl::CommandQueue brief(context, cl::Device(queue.device(), true),
                                 CL_QUEUE_PROFILING_ENABLE);
    brief.enqueueMarkerWithWaitList(nullptr, &marker);
    brief.finish();
  }
  const Command command(marker);
  bool timed = false;
  command.on_complete([&](const Completion& done) { timed = done.timestamps.has_value(); });
  command.wait();
  CHECK(timed);
}

TEST_CASE_METHOD(OnQueue,
                 "callbacks keep their order on a queue that the library was never given") {
  const cl::CommandQueue unknown(context, cl::Device(queue.device(), true));
  const cl::Buffer buffer(context, CL_MEM_READ_WRITE, 4);
  std::vector<int> order;
  std::vector<Command> commands;
  for (int i = 0; i < 40; ++i) {
    cl::Event fill;
    unknown.enqueueFillBuffer(buffer, i, 0, 4, nullptr, &fill);
    if (i % 8 == 0) fill.wait();
    commands.emplace_back(fill).on_complete([&order, i](const Completion&) {
      if (i == 0) std::this_thread::sleep_for(kMoment);
      order.push_back(i);
    });
  }
  wait_all(commands);
  CHECK(order.size() == 40);
  CHECK(std::ranges::is_sorted(order));
}

TEST_CASE_METHOD(OnQueue, "the longest time-outs do not overflow") {
  const Work first(queue, kMoment);
  CHECK(Command(first.event()).wait_for(std::chrono::hours::max()));
  const Work second(queue, kMoment);
  CHECK(Command(second.event()).wait_until(std::chrono::sys_days::max()));
}

TEST_CASE_METHOD(OnQueue, "wait_any and wait_all, across contexts and user events") {
  const cl::Device device(queue.device(), true);
  cl::UserEvent user{cl::Context(device)};
  const Work work(queue);
  const std::vector commands{Command(user), Command(work.event())};

  CHECK(wait_any(commands, {.timeout = kMoment}) == std::nullopt);
  work.let_go();
  CHECK(wait_any(commands) == 1);
  CHECK_FALSE(wait_all(commands, {.timeout = kMoment}));
  user.setStatus(CL_COMPLETE);
  CHECK(wait_all(commands));
  CHECK(wait_any(commands) == 0);
  CHECK(wait_all({commands[1], commands[1]}));

  CHECK(wait_all({}));
  CHECK(thrown_by<Error>([] { wait_any({}); }).code() == CL_INVALID_VALUE);
  CHECK(thrown_by<Error>([&] { commands[0].timestamps(); }).code() ==
        CL_PROFILING_INFO_NOT_AVAILABLE);
}

TEST_CASE_METHOD(OnQueue, "a stop request ends a wait, before it or during it") {
  const Work work(queue);
  const Command command(work.event());
  std::stop_source source;
  const std::jthread stopper([&] {
    std::this_thread::sleep_for(kMoment);
    source.request_stop();
  });
  CHECK_FALSE(wait_all({command}, {.stop = source.get_token()}));
  CHECK(wait_any({command}, {.stop = source.get_token()}) == std::nullopt);
  CHECK_FALSE(command.wait_until(Clock::time_point::max(), source.get_token()));
  CHECK_FALSE(work.has_ended());
}

TEST_CASE_METHOD(OnQueue, "a command adopted after a later one is not held up by it") {
  const Work first(queue);
  const Work second(queue);
  const Command later(second.event());
  const Command earlier(first.event());
  first.let_go();
  CHECK(earlier.wait_for(kPatience));
  CHECK_FALSE(later.query());
}

TEST_CASE_METHOD(OnQueue, "a failure reaches every waiter of a command", "[gates]") {
  cl::UserEvent gate(context);
  cl::UserEvent never(context);
  const bool dependent = GENERATE(false, true);
  const Command command(dependent ? marker_behind(gate) : cl::Event(gate));
  const auto told = std::make_shared<std::promise<Completion>>();
  command.on_complete([told](const Completion& completion) { told->set_value(completion); });
  auto future = command.future();
  const int descriptor = command.file_descriptor();
  Task task = await_command(command.get());
  auto sleeper = std::async(std::launch::async, [&] { command.wait(); });
  gate.setStatus(CL_OUT_OF_RESOURCES);

  CHECK_THROWS_AS(sleeper.get(), CommandError);
  const Completion completion = told->get_future().get();
  CHECK(completion.status < 0);
  CHECK(completion.status == command.status());
  CHECK_FALSE(completion.timestamps);
  const auto error = thrown_by<CommandError>([&] { future.get(); });
  CHECK(error.code() == completion.status);
  if (!dependent) CHECK(error.code_name() == "CL_OUT_OF_RESOURCES");
  CHECK_THROWS_AS(task.resumed_on.get(), CommandError);
  CHECK(readable(descriptor, kPatience));
  CHECK_THROWS_AS(command.query(), CommandError);
  CHECK_THROWS_AS(command.wait_for(0s), CommandError);
  CHECK_THROWS_AS(wait_any({Command(never), command}), CommandError);
  CHECK_THROWS_AS(wait_all({Command(never), command}, {.timeout = 1ms}), CommandError);
  CHECK_THROWS_AS(queue.wait_event(command), CommandError);
  if (dependent) CHECK_THROWS_AS(command.timestamps(), CommandError);
  never.setStatus(CL_COMPLETE);
}

TEST_CASE_METHOD(OnQueue, "bad arguments are refused with the driver's code") {
  CHECK(thrown_by<Error>([] { Command{cl::Event()}; }).code() == CL_INVALID_EVENT);
  CHECK(thrown_by<Error>([] { Queue{cl::CommandQueue()}; }).code() == CL_INVALID_COMMAND_QUEUE);
  CHECK(thrown_by<Error>([&] { Queue(cl::Context(), queue.device()); }).code() ==
        CL_INVALID_CONTEXT);
  const Work work(queue, 0ms);
  CHECK(thrown_by<Error>([&] { Command(work.event()).on_complete(nullptr); }).code() ==
        CL_INVALID_VALUE);
  CHECK(thrown_by<Error>([&] { queue.enqueue_host_function(nullptr); }).code() == CL_INVALID_VALUE);
}

}  // namespace clpulse::test
