#include <algorithm>
#include <future>

#include "fixtures.hpp"

namespace clpulse::test {
namespace {

constexpr EventOptions kTimed{.enable_timing = true};

// Work whose end lies between two known moments, however busy the machine is. Only the completion
// thread looks at it in between.
struct Bracket {
  Clock::time_point not_before;
  Clock::time_point not_after;
};

Bracket let_end(const Work& work, const Command& seen_after) {
  REQUIRE(eventually([&] { return work.has_begun(); }));
  const std::future<void> seen = seen_after.future();
  std::this_thread::sleep_for(4 * kMoment);
  const auto not_before = Clock::now();
  work.let_go();
  REQUIRE(seen.wait_for(kPatience) == std::future_status::ready);
  return {not_before, Clock::now()};
}

void check_between(double measured, const Bracket& start, const Bracket& end) {
  CHECK(measured >= milliseconds(end.not_before - start.not_after) * 0.99);
  CHECK(measured <= milliseconds(end.not_after - start.not_before) * 1.01);
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

bool ordered(const Timestamps& times) {
  return times.queued != 0 && times.queued <= times.submitted && times.submitted <= times.started &&
         times.started <= times.ended;
}

// With real kernels, for the devices that have no native ones.
void check_shares_of_kernels(const OnQueue& on, bool by_host) {
  const cl::Program program(on.context, R"(
    kernel void churn(global uint* data) {
      uint x = get_global_id(0);
      for (int i = 0; i < 2000; ++i) x = x * x + i;
      data[get_local_id(0)] = x;
    })");
  program.build("");
  const cl::Buffer data(on.context, CL_MEM_READ_WRITE, 32 * sizeof(cl_uint));
  cl::Kernel kernel(program, "churn");
  kernel.setArg(0, data);
  const auto launch = [&](std::size_t groups) {
    cl::Event event;
    on.plain.enqueueNDRangeKernel(kernel, {}, groups * 32, 32, nullptr, &event);
    return Command(event);
  };
  launch(1).wait();
  // These kernels cannot be held, so the middle one of many rounds is judged.
  std::array<std::vector<double>, 4> shares;
  for (int round = 0; round < 21; ++round) {
    Event start(kTimed);
    Event middle(kTimed);
    Event end(kTimed);
    const auto began = Clock::now();
    start.record(on.queue);
    const Command quick = launch(500);
    middle.record(on.queue);
    const Command slow = launch(2000);
    end.record(on.queue);
    const Elapsed all = start.elapsed(end);
    const double wall = milliseconds(Clock::now() - began);
    CHECK((all.source == TimeSource::host) == by_host);
    CHECK(all.milliseconds <= wall);
    CHECK(ordered(slow.timestamps()));
    CHECK((slow.timestamps().source >= TimeSource::host) == by_host);
    shares[0].push_back(start.elapsed(middle).milliseconds / all.milliseconds);
    shares[1].push_back(milliseconds(quick.timestamps().duration()) / all.milliseconds);
    shares[2].push_back(middle.elapsed(end).milliseconds / all.milliseconds);
    shares[3].push_back(milliseconds(slow.timestamps().duration()) / all.milliseconds);
  }
  for (std::size_t i = 0; i < shares.size(); ++i) {
    CAPTURE(i, shares.at(i));
    CHECK(std::abs(median_of(shares.at(i)) - (i < 2 ? 0.2 : 0.8)) < 0.1);
  }
}

}  // namespace

TEST_CASE("the device's clock spans exactly the work between two events") {
  const bool out_of_order = simulated() != "beignet" && GENERATE(false, true);
  const Queue queue({.out_of_order = out_of_order});
  Event start(kTimed);
  Event end(kTimed);
  for (int round = 0; round < 5; ++round) {
    const Work before(queue, 2ms);
    const auto began = Clock::now();
    start.record(queue);
    if (out_of_order) queue.wait_event(start);
    const Work work(queue, 3ms);
    end.record(queue);
    const Elapsed elapsed = start.elapsed(end);
    CHECK(elapsed.source == TimeSource::driver);
    CHECK(elapsed.milliseconds >= work.length_ms() * 0.99);
    CHECK(elapsed.milliseconds <= milliseconds(Clock::now() - began) * 1.01);
    CHECK(start.elapsed_time(end) == elapsed.milliseconds);
    CHECK(end.elapsed_time(start) == -elapsed.milliseconds);
  }
  CHECK(end.elapsed_time(end) == 0);
}

TEST_CASE("work outside two events is left out, by either clock", "[async]") {
  const bool profiling = GENERATE(true, false);
  const Queue queue({.profiling = profiling});
  const auto record = [&](Event& event) {
    event.record(queue);
    cl::Event marker;
    cl::CommandQueue(queue).enqueueMarkerWithWaitList(nullptr, &marker);
    return Command(marker);
  };
  Event start(kTimed);
  Event end(kTimed);
  const Work before(queue);
  const Command after_start = record(start);
  const Work work(queue);
  const Command after_end = record(end);
  const Work after(queue, 8 * kMoment);
  const Bracket started = let_end(before, after_start);
  const Bracket ended = let_end(work, after_end);
  queue.synchronize();
  const Elapsed elapsed = start.elapsed(end);
  CHECK(elapsed.source == (profiling ? TimeSource::driver : TimeSource::host));
  check_between(elapsed.milliseconds, started, ended);
}

TEST_CASE("elapsed_time says once that it uses the host's clock") {
  const Queue queue({.profiling = false});
  const Event start = queue.record_event(Event(kTimed));
  const Event end = queue.record_event(Event(kTimed));
  CHECK(contains(standard_error_of([&] { start.elapsed_time(end); }), "completion thread's clock"));
  CHECK(standard_error_of([&] { start.elapsed_time(end); }).empty());
}

TEST_CASE_METHOD(OnQueue, "each misuse of timing has its own error") {
  Event untimed;
  Event timed(kTimed);
  const Event unrecorded(kTimed);
  untimed.record(queue);
  timed.record(queue);

  const auto off = thrown_by<TimingDisabledError>([&] { untimed.elapsed_time(unrecorded); });
  CHECK(off.code() == CL_PROFILING_INFO_NOT_AVAILABLE);
  CHECK(off.code_name() == "CL_PROFILING_INFO_NOT_AVAILABLE");
  CHECK(contains(off.what(), "enable_timing"));
  CHECK_THROWS_AS(timed.elapsed_time(untimed), TimingDisabledError);
  CHECK(contains(thrown_by<NotRecordedError>([&] { timed.elapsed_time(unrecorded); }).what(),
                 "the end event"));
  CHECK(contains(thrown_by<NotRecordedError>([&] { unrecorded.elapsed_time(timed); }).what(),
                 "the start event"));
  CHECK_THROWS_AS(Event({.enable_timing = true, .interprocess = true}), InterprocessTimingError);
}

TEST_CASE_METHOD(OnQueue, "events on two devices cannot be compared", "[two-devices]") {
  std::vector<cl::Device> devices;
  cl::Platform::getDefault().getDevices(CL_DEVICE_TYPE_ALL, &devices);
  REQUIRE(devices.size() >= 2);
  const Queue other(cl::Context(devices[1]), devices[1]);
  const Event here = queue.record_event(Event(kTimed));
  const Event there = other.record_event(Event(kTimed));
  CHECK_THROWS_AS(here.elapsed_time(there), DeviceMismatchError);
  other.synchronize();
}

TEST_CASE_METHOD(OnQueue, "a command's timestamps are ordered, and a healthy driver's own") {
  for (int round = 0; round < 12; ++round) {
    const auto began = Clock::now();
    const Work work(queue, 2ms);
    const Command command(work.event());
    const double unwatched_ms = milliseconds(Clock::now() - began);
    auto told = std::make_shared<std::promise<Completion>>();
    command.on_complete([told](const Completion& completion) { told->set_value(completion); });
    const Timestamps times = command.timestamps();
    CHECK(ordered(times));
    CHECK(told->get_future().get().timestamps.value().ended == times.ended);
    CHECK(milliseconds(times.duration()) >= work.length_ms() * 0.99 - unwatched_ms);
    CHECK(milliseconds(times.duration()) <= milliseconds(Clock::now() - began) * 1.01);
    if (simulated() == "bad-timestamps") continue;
    CHECK(times.source == TimeSource::driver);
    CHECK(times.queued == work.event().getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>());
    CHECK(times.submitted == work.event().getProfilingInfo<CL_PROFILING_COMMAND_SUBMIT>());
    CHECK(times.started == work.event().getProfilingInfo<CL_PROFILING_COMMAND_START>());
    CHECK(times.ended == work.event().getProfilingInfo<CL_PROFILING_COMMAND_END>());
  }
}

TEST_CASE("unequal commands with no waits between them get their own durations") {
  const bool profiling = GENERATE(true, false);
  const Queue queue({.profiling = profiling});
  const auto began = Clock::now();
  const Work earlier(queue);
  const Command first(earlier.event());
  const Work later(queue);
  const Command second(later.event());
  const Command adopted_again(later.event());
  REQUIRE(eventually([&] { return earlier.has_begun(); }));
  const Bracket started{began, Clock::now()};
  std::this_thread::sleep_for(8 * kMoment);
  Bracket between = let_end(earlier, first);
  check_between(milliseconds(first.timestamps().duration()), started, between);
  REQUIRE(eventually([&] { return later.has_begun(); }));
  between.not_after = Clock::now();
  const Bracket ended = let_end(later, second);
  const Timestamps times = second.timestamps();
  check_between(milliseconds(times.duration()), between, ended);
  CHECK(ordered(times));
  CHECK(adopted_again.timestamps() == times);
  if (!profiling) CHECK(times.source >= TimeSource::host);
}

TEST_CASE_METHOD(OnQueue, "an event is timed on a queue that refuses fills", "[.copy-queue]") {
  constexpr cl_queue_properties kQueueFamily = 0x418C;  // Of cl_intel_command_queue_families.
  const std::array<cl_queue_properties, 5> properties{
      CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, kQueueFamily, 1, 0};
  const cl::CommandQueue copies(
      clCreateCommandQueueWithProperties(context(), queue.device(), properties.data(), nullptr));
  constexpr std::size_t kBytes = 1 << 20;
  const cl::Buffer buffer(context, CL_MEM_READ_WRITE, 2 * kBytes);
  REQUIRE_THROWS_AS(copies.enqueueFillBuffer(buffer, 0, 0, kBytes), cl::Error);
  const Queue adopted(copies);
  Event start(kTimed);
  Event end(kTimed);
  cl::Event copy;
  start.record(adopted);
  copies.enqueueCopyBuffer(buffer, buffer, 0, kBytes, kBytes, nullptr, &copy);
  end.record(adopted);
  const double elapsed = start.elapsed(end).milliseconds;
  CHECK(elapsed >= milliseconds(Command(copy).timestamps().duration()));
}

TEST_CASE("a duration that nobody measured is marked as unknown") {
  const Queue queue({.profiling = false});
  const Work work(queue, 1ms);
  work.event().wait();
  const Timestamps times = Command(work.event()).timestamps();
  CHECK(ordered(times));
  CHECK(times.source == TimeSource::unknown);
}

TEST_CASE_METHOD(OnQueue, "a driver with no clock is timed by the host", "[.no-clock]") {
  check_shares_of_kernels(*this, true);
}

TEST_CASE_METHOD(OnQueue, "a device on a server is timed by its own clock", "[.remote]") {
  check_shares_of_kernels(*this, false);
}

}  // namespace clpulse::test
