#include "core/timestamps.hpp"

#include "support/catch.hpp"

using clpulse::TimeSource;
using clpulse::Timestamps;
using clpulse::core::Evidence;
using clpulse::core::repair;

TEST_CASE("timestamps are repaired as little as makes them possible") {
  const Evidence seen{.enqueued = 10000, .not_before = 12000, .seen_ended = 20000};
  const Timestamps from_host{10000, 10000, 12000, 20000, TimeSource::host};
  const Timestamps healthy{10001, 11000, 13000, 19000};
  CHECK(repair(healthy, seen) == healthy);
  CHECK(repair(std::nullopt, seen) == from_host);
  CHECK(repair(Timestamps{}, seen) == from_host);
  CHECK(repair(Timestamps{0, 1, 2, 3}, seen) == from_host);
  CHECK(repair(Timestamps{5000, 5000, 5000, 5000}, seen) == from_host);
  CHECK(repair(Timestamps{10001, 14000, 13000, 19000}, seen) ==
        Timestamps{10001, 13000, 13000, 19000, TimeSource::repaired});
  CHECK(repair(Timestamps{0, 0, 13000, 19000}, seen) ==
        Timestamps{10000, 10000, 13000, 19000, TimeSource::repaired});
  CHECK(repair(Timestamps{10001, 11000, 13000, 12000}, seen) ==
        Timestamps{10001, 11000, 13000, 20000, TimeSource::host});

  Evidence repeated = seen;
  repeated.previous_raw = healthy;
  CHECK(repair(healthy, repeated) == from_host);
}

TEST_CASE("a marker ends no earlier than the command ahead of it") {
  const Evidence marker{
      .enqueued = 10000, .seen_ended = 30000, .previous_ended = 19000, .is_marker = true};
  CHECK(repair(Timestamps{10001, 10002, 10003, 10004}, marker) ==
        Timestamps{10001, 19000, 19000, 19000, TimeSource::repaired});
  CHECK(repair(Timestamps{}, marker) ==
        Timestamps{10000, 19000, 19000, 19000, TimeSource::repaired});
  const Timestamps healthy{10001, 19500, 19500, 19500};
  CHECK(repair(healthy, marker) == healthy);
}

TEST_CASE("a batch is shared among its commands and marked, not charged to the first") {
  Evidence evidence{.enqueued = 10000, .not_before = 10000, .seen_ended = 40000, .batch_size = 3};
  CHECK(repair(Timestamps{}, evidence) ==
        Timestamps{10000, 10000, 10000, 20000, TimeSource::batch});
  evidence.batch_index = 2;
  CHECK(repair(Timestamps{}, evidence) ==
        Timestamps{10000, 10000, 30000, 40000, TimeSource::batch});
}

TEST_CASE("a command starts no earlier than the one ahead of it ended") {
  const Evidence behind{.previous_ended = 15000, .previous_is_exact = true};
  CHECK(repair(Timestamps{10001, 10001, 10001, 19000}, behind) ==
        Timestamps{10001, 10001, 15000, 19000, TimeSource::repaired});
  // The host's view of that end is no reason to doubt the driver.
  const Timestamps healthy{10001, 11000, 13000, 19000};
  CHECK(repair(healthy, {.previous_ended = 15000}) == healthy);
}

TEST_CASE("a command ends no later than the program's wait for it") {
  const Evidence waited{.longest_life = 1'000'000};
  CHECK(repair(Timestamps{10000, 11000, 12000, 90'000'000}, waited) ==
        Timestamps{10000, 11000, 12000, 1'010'000, TimeSource::host});
  const Timestamps on_a_faster_clock{10000, 11000, 12000, 1'020'000};
  CHECK(repair(on_a_faster_clock, waited) == on_a_faster_clock);
}

TEST_CASE("a marker with the stamps of a long command ahead of it keeps that command's end") {
  const Evidence marker{.previous_ended = 9'000'000, .longest_life = 1'100'000, .is_marker = true};
  CHECK(repair(Timestamps{8'000'000, 8'000'000, 10000, 9'000'000}, marker).ended == 9'000'000);
}
