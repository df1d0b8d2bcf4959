// Pacing on a scripted clock: how late an end is seen, how many looks that takes, and when to spin.

#include <algorithm>
#include <random>

#include "poller/pacer.hpp"
#include "poller/spinner.hpp"
#include "support/catch.hpp"

namespace {

using namespace clpulse;
using namespace clpulse::poller;
using namespace std::chrono_literals;

struct Pacing {
  std::vector<Duration> delays;
  std::vector<int> looks;
  int too_late = 0;  // Beyond 200 µs or 3% of the command's length.
};

Pacing pace(const std::vector<Duration>& lengths, bool has_callbacks = true) {
  Pacer pacer;
  Pacing pacing;
  Instant now(1h);
  for (const Duration length : lengths) {
    pacer.begin(now);
    const Instant end = now + length;
    int looks = 1;
    for (; now < end; ++looks) {
      pacer.saw_pending(now);
      now += pacer.pause(now, has_callbacks) + 5us;
    }
    pacer.saw_ended(now, 1);
    pacing.delays.push_back(now - end);
    pacing.looks.push_back(looks);
    if (now - end > std::max<Duration>(200us, length * 3 / 100)) ++pacing.too_late;
  }
  return pacing;
}

}  // namespace

TEST_CASE("a repeating pattern is seen promptly with few looks") {
  const auto pattern =
      GENERATE(std::vector<Duration>{1ms}, std::vector<Duration>{20ms},
               std::vector<Duration>{20ms, 1ms}, std::vector<Duration>{2ms, 9ms, 5ms});
  std::vector<Duration> lengths;
  while (lengths.size() < 120) lengths.push_back(pattern[lengths.size() % pattern.size()]);
  const Pacing pacing = pace(lengths);
  CHECK(pacing.too_late == 0);
  CHECK(*std::max_element(pacing.delays.begin() + 60, pacing.delays.end()) <= 25us);
  CHECK(*std::max_element(pacing.looks.begin() + 60, pacing.looks.end()) <= 10);
}

TEST_CASE("the expected end of a long command is polled more finely, for a callback alone") {
  const auto worst_delay = [](Duration length, bool has_callbacks) {
    std::vector<Duration> lengths(200, length);
    for (int i = 0; i < 200; ++i) lengths[i] += i * 7 % 17 * 1us;
    const Pacing pacing = pace(lengths, has_callbacks);
    return *std::max_element(pacing.delays.begin() + 60, pacing.delays.end());
  };
  CHECK(worst_delay(20ms, true) <= 11us);
  CHECK(worst_delay(20ms, false) > 11us);
  CHECK(worst_delay(1ms, true) > 11us);
}

TEST_CASE("unpredictable lengths are seen within 200 µs or 3%, 99 times in 100") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const bool mostly_steady = GENERATE(false, true);
  std::vector<Duration> lengths;
  while (lengths.size() < 2000) {
    const Duration any = std::chrono::microseconds(100 + random() % 30000);
    lengths.push_back(mostly_steady && random() % 8 != 0 ? 20ms : any);
  }
  CHECK(pace(lengths).too_late <= 20);
}

TEST_CASE("an end is expected only where earlier commands had theirs") {
  const Duration length = GENERATE(Duration(50us), Duration(20ms));
  Pacer pacer;
  Instant now(1h);
  pacer.begin(now);
  CHECK_FALSE(pacer.expects_end(now + length));
  for (int command = 0; command < 10; ++command) {
    pacer.saw_pending(now + length - 10us);
    pacer.saw_ended(now += length, 1);
    pacer.begin(now);
  }
  CHECK(pacer.expects_end(now + length));
  CHECK(pacer.expects_end(now) == (length == 50us));
  CHECK_FALSE(pacer.expects_end(now + length + 1ms));
}

TEST_CASE("a long wait backs off") { CHECK(pace({1h}).looks[0] < 1h / kLongestPause + 600); }

TEST_CASE("with a hint, the first look comes just after the last command's length") {
  Pacer pacer;
  const Instant began(1h);
  pacer.begin(began);
  CHECK(pacer.pause_with_hint(began) == 4ms);
  const Instant now = began + 80ms;
  pacer.saw_ended(now, 1);
  CHECK(pacer.pause_with_hint(now) == 90ms);
}

TEST_CASE("a deep backlog lengthens the pause only while a stream lasts") {
  Pacer pacer;
  const Instant began(1h);
  pacer.begin(began);
  CHECK(pacer.pause_for_backlog(began, 1000) == 0ns);
  const Instant now = began + 100us;
  pacer.saw_ended(now, 50);
  CHECK(pacer.pause_for_backlog(now, 10) <= pacer.pause(now, true));
  CHECK(pacer.pause_for_backlog(now, 1'000'000) == 500us);
  CHECK(pacer.pause_for_backlog(now + 5ms, 1000) == 0ns);
}

TEST_CASE("with two cores, only the client's is spun on") {
  const Instant now(1h);
  CHECK(Spinner(2).allowed(now, true));
  CHECK_FALSE(Spinner(2).allowed(now, false));
  CHECK(Spinner(8).allowed(now, false));
}

TEST_CASE("with two cores, the thread moves to a sleeping client's after four round trips") {
  const auto moves_in = [](Spinner& spinner, Instant now, bool on_clients_core, bool sleeps) {
    int moves = 0;
    for (int trip = 0; trip < 8; ++trip)
      moves += spinner.should_move(now, on_clients_core, [&] { return sleeps; }) ? 1 : 0;
    return moves;
  };
  const Instant now(1h);
  Spinner many(8);
  CHECK(moves_in(many, now, false, true) == 0);
  Spinner two(2);
  CHECK(moves_in(two, now, true, true) == 0);
  CHECK(moves_in(two, now, false, true) == 2);
  CHECK(moves_in(two, now, false, false) == 0);
  CHECK(moves_in(two, now + 5ms, false, true) == 0);
  CHECK(moves_in(two, now + 10ms, false, true) == 2);
  two.yielded(now + 10ms, now + 13ms);  // The core was busy after all.
  CHECK(moves_in(two, now + 900ms, false, true) == 0);
  CHECK(moves_in(two, now + 2s, false, true) == 2);
}

TEST_CASE("a core that others keep is spun on ever more rarely, unless it is the only one") {
  const int cores = GENERATE(1, 2, 8);
  Spinner spinner(cores);
  int yields = 0;
  Instant now(1h);
  for (; now < Instant(1h + 3s); now += 3ms) {
    if (!spinner.allowed(now, true)) continue;
    spinner.yielded(now, now + 3ms);
    ++yields;
  }
  CHECK((cores == 1 ? yields == 1000 : yields < 20));
  spinner.yielded(now + 1s, now + 1s + 20us);
  CHECK(spinner.allowed(now + 1s + 20us, true));
}
