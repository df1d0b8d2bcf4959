// What the summary says of made-up commands: its rows, the causes of idle time, and the advice.
#include <random>

#include "made_up.hpp"
#include "report/advice.hpp"

namespace clpulse::test {
namespace {

using report::Activity;
using report::IdleCause;

std::string advice_for(const report::Summary& summary) {
  std::string text;
  for (const report::Advice& advice : advice_on(summary))
    text += std::to_string(advice.at_stake / kMs) + " ms: " + advice.text + "\n";
  return text;
}

// Launches of 1 ms, each of which starts 2 ms after the one before has ended.
void add_spaced_launches(report::Summary& summary, int every_nth_waits) {
  for (Nanoseconds i = 1; i <= 101; ++i) {
    report::Command command = launch_of("step", 3 * i * kMs, (3 * i + 1) * kMs);
    command.ready.enqueued = command.started - kMs;
    if (i % every_nth_waits == 0) command.waited = command.ready.enqueued;
    summary.add(command);
  }
}

report::HostSpan build_of(Nanoseconds started, Nanoseconds ended, bool repeated) {
  return {Activity::build, 1, "clBuildProgram", started, ended, "blur", CL_SUCCESS, true, repeated};
}

}  // namespace

TEST_CASE("each moment of a gap has the first cause that still held") {
  report::Summary summary;
  summary.add(launch_of("a", 100, 200));
  summary.add(build_of(150, 230, false));
  report::Command next = launch_of("b", 1000, 1100);
  next.ready = {.enqueued = 300, .unblocked = 450, .dependencies_ended = 650, .flushed = 900};
  const bool needed_flush = GENERATE(true, false);
  next.submitted = needed_flush ? 950 : 310;
  summary.add(next);
  const report::IdleCauses idle = summary.totals().idle;
  CHECK(idle[IdleCause::build] == 30);
  CHECK(idle[IdleCause::host] == 70);
  CHECK(idle[IdleCause::user_event] == 150);
  CHECK(idle[IdleCause::other_queue] == 200);
  CHECK(idle[IdleCause::flush] == (needed_flush ? 250 : 0));
  CHECK(idle[IdleCause::driver] == (needed_flush ? 100 : 350));
}

TEST_CASE("the causes of idle time do not depend on the order of the rows") {
  std::mt19937 random(4);
  std::vector<report::Command> commands;
  for (Nanoseconds i = 1; i <= 300; ++i) {
    report::Command& command = commands.emplace_back(launch_of("k", 100 * i, 100 * i + 40));
    command.ready = {.enqueued = 100 * i - 50, .unblocked = i % 2 == 0 ? 100 * i - 20 : 0};
  }
  std::ranges::shuffle(commands, random);
  report::Summary summary;
  for (const report::Command& command : commands) summary.add(command);
  summary.compact();
  const report::IdleCauses idle = summary.totals().idle;
  CHECK(idle[IdleCause::host] == 299L * 10);
  CHECK(idle[IdleCause::user_event] == 150L * 30);
  CHECK(idle.total() == 299L * 60);
}

TEST_CASE("overlap comes from unions of intervals, and not from sums") {
  report::Summary summary;
  summary.add(launch_of("a", 10 * kMs, 20 * kMs));
  summary.add(launch_of("b", 12 * kMs, 18 * kMs));
  summary.add(upload_of(1, 5 * kMs, 15 * kMs));
  summary.add(upload_of(1, 6 * kMs, 14 * kMs));
  expect_parts(summary_text(summary, ""), {"overlap 5.00 ms 50% of the transfers"});
}

TEST_CASE("rows come by total time, with their shares and their global sizes, within a bound") {
  report::Summary summary;
  Words names;
  for (int i = 0; i < 40; ++i) names.push_back("a" + std::to_string(i));
  for (const std::string& name : names) summary.add(launch_of(name, 0, kMs / 4));
  for (std::size_t size = 1; size <= 90; ++size) {
    report::Command command = launch_of("zoom", 0, kMs);
    command.global = {size <= 30 ? 512 : size};
    summary.add(command);
  }
  const std::string text = summary_text(summary, "");
  expect_parts(text, {"share\n zoom various auto 90 90.00 ms 1.00 ms 1.00 ms 90% #########\n",
                      "\n others 55 55.00 ms", "\n 512 30 30.00 ms", "and 16 more 16 4.00 ms 4%"});
  CHECK(occurrences(text, "\n") < 50);
  CHECK(summary.rows().size() == 41);
}

TEST_CASE("failures are counted by name, and a map that copied nothing has no bandwidth") {
  report::Summary summary;
  for (const cl_int status : {CL_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES, CL_INVALID_VALUE})
    summary.add({.kind = "marker", .status = status});
  report::Command map = upload_of(1'000'000, 0, 100'000);
  map.kind = "map_buffer";
  const std::string how = GENERATE("copied", "shared", "instant");
  map.zero_copy = how == "shared";
  if (how == "instant") map.ended = 500;
  summary.add(map);
  const std::string text = summary_text(summary, "");
  expect_parts(text, {"CL_OUT_OF_RESOURCES 2", "CL_INVALID_VALUE 1"});
  CHECK(contains(text, "B/s") == (how == "copied"));
}

TEST_CASE("advice: a wait after every launch") {
  report::Summary waiting;
  add_spaced_launches(waiting, 1);
  CHECK(advice_for(waiting).starts_with("200 ms: the program waits after 100 of 101 launches"));
  report::Summary batching;
  add_spaced_launches(batching, 5);
  CHECK(advice_for(batching).empty());
}

TEST_CASE("advice: blocking transfers that could overlap") {
  const bool blocking = GENERATE(true, false);
  report::Summary summary;
  for (Nanoseconds i = 0; i < 10; ++i) {
    report::Command upload = upload_of(1, 5 * i * kMs, (5 * i + 3) * kMs);
    upload.blocking = blocking;
    summary.add(upload);
    summary.add(launch_of("k", (5 * i + 3) * kMs, (5 * i + 5) * kMs));
  }
  CHECK(advice_for(summary).substr(0, 25) == (blocking ? "20 ms: 10 transfers block" : ""));
}

TEST_CASE("advice: a missing flush") {
  const bool late = GENERATE(true, false);
  report::Summary summary;
  summary.add(launch_of("k", kMs, 2 * kMs));
  report::Command command = launch_of("k", 50 * kMs, 51 * kMs);
  command.ready = {.enqueued = late ? 2 * kMs : 49 * kMs, .flushed = 49 * kMs};
  summary.add(command);
  CHECK(advice_for(summary).substr(0, 32) == (late ? "47 ms: commands wait for a flush" : ""));
}

TEST_CASE("advice: builds that are repeated, or long") {
  const bool repeated = GENERATE(true, false);
  report::Summary brief;
  brief.add(build_of(0, 50 * kMs, false));
  brief.add(build_of(50 * kMs, 90 * kMs, repeated));
  CHECK(advice_for(brief).substr(0, 38) ==
        (repeated ? "40 ms: a source that was already built" : ""));

  report::HostSpan build = build_of(0, 900 * kMs, false);
  build.from_source = GENERATE(true, false);
  report::Summary slow;
  slow.add(build);
  CHECK(advice_for(slow).substr(0, 26) == (build.from_source ? "900 ms: programs are built" : ""));
}

TEST_CASE("advice has three lines at most, the largest first, and none for a trifle") {
  report::Summary summary;
  add_spaced_launches(summary, 1);
  summary.add(build_of(0, 900 * kMs, false));
  summary.add(build_of(0, 500 * kMs, true));
  report::Command late = launch_of("k", 400 * kMs, 401 * kMs);
  late.ready = {.enqueued = 300 * kMs, .flushed = 400 * kMs};
  summary.add(late);
  std::vector<Nanoseconds> stakes;
  for (const report::Advice& advice : advice_on(summary)) stakes.push_back(advice.at_stake / kMs);
  CHECK(stakes == std::vector<Nanoseconds>{900, 500, 200});
  summary.facts.wall_time = 100'000 * kMs;
  CHECK(advice_for(summary).empty());
}

}  // namespace clpulse::test
