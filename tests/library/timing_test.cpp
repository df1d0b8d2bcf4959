#include "fixtures.hpp"

namespace clpulse::test {
namespace {

constexpr EventOptions kTimed{.enable_timing = true};

// The completion thread's clock is as late as the thread is. A loaded machine can spoil some tries,
// where a wrong method spoils them all.
template <typename Try>
bool in_some_try(Try attempt) {
  for (int tries = 0; tries < 50; ++tries) {
    if (attempt()) return true;
  }
  return false;
}

bool near(double measured, double truth) { return measured > truth - 2 && measured < truth + 4; }

bool ordered(const Timestamps& times) {
  return times.queued != 0 && times.queued <= times.submitted && times.submitted <= times.started &&
         times.started <= times.ended;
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

TEST_CASE("work outside two events is left out, by either clock") {
  const bool profiling = GENERATE(true, false);
  const Queue queue({.profiling = profiling});
  CHECK(in_some_try([&] {
    Event start(kTimed);
    Event end(kTimed);
    const Work before(queue, 8ms);
    start.record(queue);
    const Work work(queue, 12ms);
    end.record(queue);
    const Work after(queue, 8ms);
    queue.synchronize();
    const Elapsed elapsed = start.elapsed(end);
    CHECK(elapsed.source == (profiling ? TimeSource::driver : TimeSource::host));
    return near(elapsed.milliseconds, work.length_ms());
  }));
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
  CHECK(in_some_try([&] {
    const Work slow(queue, 16ms);
    const Command first(slow.event());
    const Work quick(queue, 6ms);
    const Command second(quick.event());
    const Command adopted_again(quick.event());
    const Timestamps times = second.timestamps();
    CHECK(ordered(times));
    if (!profiling) CHECK(times.source >= TimeSource::host);
    return near(milliseconds(first.timestamps().duration()), slow.length_ms()) &&
           near(milliseconds(times.duration()), quick.length_ms());
  }));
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
  const cl::Program program(context, R"(
    kernel void churn(global uint* data) {
      uint x = get_global_id(0);
      for (int i = 0; i < 2000; ++i) x = x * x + i;
      data[get_local_id(0)] = x;
    })",
                            true);
  const cl::Buffer data(context, CL_MEM_READ_WRITE, 32 * sizeof(cl_uint));
  cl::Kernel kernel(program, "churn");
  kernel.setArg(0, data);
  const auto launch = [&](std::size_t groups) {
    cl::Event event;
    plain.enqueueNDRangeKernel(kernel, {}, groups * 32, 32, nullptr, &event);
    return Command(event);
  };
  launch(1).wait();
  CHECK(in_some_try([&] {
    Event start(kTimed);
    Event middle(kTimed);
    Event end(kTimed);
    const auto began = Clock::now();
    start.record(queue);
    const Command quick = launch(500);
    middle.record(queue);
    const Command slow = launch(2000);
    end.record(queue);
    const Elapsed all = start.elapsed(end);
    const double wall = milliseconds(Clock::now() - began);
    CHECK(all.source == TimeSource::host);
    CHECK(all.milliseconds <= wall);
    CHECK(ordered(slow.timestamps()));
    CHECK(slow.timestamps().source >= TimeSource::host);
    const auto is_share = [&](double time, double share) {
      return std::abs(time / wall - share) < 0.1;
    };
    return is_share(start.elapsed(middle).milliseconds, 0.2) &&
           is_share(middle.elapsed(end).milliseconds, 0.8) &&
           is_share(milliseconds(quick.timestamps().duration()), 0.2) &&
           is_share(milliseconds(slow.timestamps().duration()), 0.8);
  }));
}

}  // namespace clpulse::test
