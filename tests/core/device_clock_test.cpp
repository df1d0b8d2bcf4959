#include "core/device_clock.hpp"

#include <cmath>

#include "support/catch.hpp"

namespace {

using namespace clpulse;
using namespace std::chrono_literals;
using core::DeviceClock;

constexpr Instant kStart(1000s);

// A command of 100 µs that is enqueued at `time`, as a clock with these readings stamps it.
Timestamps stamped(Instant time, const auto& reading) {
  return {reading(time + 2us), reading(time + 4us), reading(time + 10us), reading(time + 110us)};
}

DeviceClock::Context context_of(cl_command_type type, Instant time) {
  return {.type = type, .enqueue = {time, time + 5us}, .seen = time + 200us};
}

cl_ulong nanoseconds(Instant time) { return time.time_since_epoch().count(); }

double distance(cl_ulong a, cl_ulong b) {
  return std::abs(static_cast<double>(static_cast<std::int64_t>(a - b)));
}

}  // namespace

TEST_CASE("a clock that drifts is followed for an hour, and its values pass unchanged") {
  const double rate = GENERATE(1.0005, 0.9995);
  const auto reading = [&](Instant time) {
    return static_cast<cl_ulong>(static_cast<double>(nanoseconds(time)) * rate);
  };
  DeviceClock clock;
  double worst = 0;
  bool unchanged = true;
  for (Instant time = kStart; time < kStart + 1h; time += 1s) {
    const Timestamps raw = stamped(time, reading);
    unchanged &= clock.convert(raw, context_of(CL_COMMAND_NDRANGE_KERNEL, time)) == raw;
    worst = std::max(worst, distance(clock.on_device(time), reading(time)));
  }
  CHECK(unchanged);
  CHECK(worst < 10'000);
}

TEST_CASE("ticks become nanoseconds, ever more exactly") {
  const auto reading = [](Instant time) { return nanoseconds(time) / 80; };
  DeviceClock clock;
  clock.set_unit(80.5, reading(kStart), kStart);
  Timestamps times;
  for (Instant time = kStart + 10ms; time < kStart + 1min; time += 10ms) {
    times = clock.convert(stamped(time, reading), context_of(CL_COMMAND_NDRANGE_KERNEL, time))
                .value_or(Timestamps{});
  }
  CHECK(times.source == TimeSource::repaired);
  CHECK(distance(times.ended - times.started, 100'000) < 200);
  CHECK(distance(times.started, nanoseconds(kStart + 1min - 10ms)) < 50'000);
}

TEST_CASE("markers on another clock are moved onto that of the other commands") {
  const auto elsewhere = [](Instant time) { return nanoseconds(time + 500000h); };
  DeviceClock clock;
  for (Instant time = kStart; time < kStart + 1s; time += 100ms) {
    const Timestamps work = stamped(time, nanoseconds);
    CHECK(clock.convert(work, context_of(CL_COMMAND_WRITE_BUFFER, time)) == work);
    const Timestamps marker =
        clock.convert(stamped(time + 50ms, elsewhere), context_of(CL_COMMAND_MARKER, time + 50ms))
            .value_or(Timestamps{});
    CHECK(marker.source == TimeSource::repaired);
    CHECK(distance(marker.ended - work.ended, 50'000'000) < 10'000);
  }
}

TEST_CASE("a clock that jumps, as when the machine sleeps, is still the driver's") {
  DeviceClock clock;
  clock.convert(stamped(kStart, nanoseconds), context_of(CL_COMMAND_NDRANGE_KERNEL, kStart));
  const auto later = [](Instant time) { return nanoseconds(time + 8h); };
  const Timestamps raw = stamped(kStart + 1s, later);
  CHECK(clock.convert(raw, context_of(CL_COMMAND_NDRANGE_KERNEL, kStart + 1s)) == raw);
  CHECK(distance(clock.on_device(kStart + 2s), later(kStart + 2s)) < 10'000);
}
