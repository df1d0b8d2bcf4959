// What the tuner decides, on scripted times.

#include "tune/contest.hpp"

#include <sys/ioctl.h>

#include <csignal>
#include <map>
#include <set>
#include <sstream>

#include "script.hpp"
#include "support/catch.hpp"
#include "throws.hpp"
#include "tune/record.hpp"
#include "tune/watched_bench.hpp"

namespace clpulse::test {
namespace {

TEST_CASE_METHOD(ScriptedContest, "clear losers are dropped early and finalists measured again") {
  CHECK(winner() == "d");
  CHECK(stored().winner->time_ns == 10e6);
  CHECK(script.samples_of(2) == 2);
  CHECK(script.samples_of(1) >= 15);
  const std::vector<std::size_t> last(script.sampled.end() - 6, script.sampled.end());
  CHECK(last == std::vector<std::size_t>{3, 6, 1, 3, 6, 1});
}

TEST_CASE_METHOD(ScriptedContest, "a lucky heat does not win") {
  script.time = [&](std::size_t point, std::size_t nth) {
    return point == 7 ? (nth < 5 ? 9 : 12) : times[point];
  };
  CHECK(winner() == "d");
}

TEST_CASE_METHOD(ScriptedContest, "a disturbed sample does not lose") {
  const std::size_t disturbed = GENERATE(0, 1, 2);
  script.time = [&](std::size_t point, std::size_t nth) {
    return point == 3 && nth == disturbed ? 1000 : times[point];
  };
  CHECK(winner() == "d");
}

TEST_CASE_METHOD(ScriptedContest, "a device that slows down favours no one") {
  script.time = [&](std::size_t point, std::size_t) {
    return times[point] * (script.prepared.contains(3) ? 5 : 1);
  };
  CHECK(winner() == "d");
}

TEST_CASE_METHOD(ScriptedContest, "the fastest does not win if it is rejected, early or late") {
  const std::size_t good_samples = GENERATE(0, 6, 25);
  script.time = [&](std::size_t point, std::size_t nth) {
    if (point == 3 && nth >= good_samples) throw tune::Rejected("broke");
    return times[point];
  };
  CHECK(winner() == "g");
  CHECK(journal().at(3).failure == "broke");
}

TEST_CASE_METHOD(ScriptedContest, "a kernel far behind runs once, and an operation twice") {
  const bool is_kernel = GENERATE(true, false);
  times[5] = 10'000;
  script.first_run = [&](std::size_t point) {
    const double set_up = is_kernel ? 0 : 5'000;  // It must not put out the fastest.
    return tune::Reading{times[point] + set_up, times[point] + 5'000, is_kernel};
  };
  CHECK(winner() == "d");
  CHECK(script.samples_of(5) == (is_kernel ? 0 : 1));
  CHECK(journal().at(5).time_ms == 10'000);
}

TEST_CASE_METHOD(ScriptedContest, "a device's time that the host's clock refutes does not count") {
  const std::size_t liar = GENERATE(0, 1, 7);
  const double factor = GENERATE(0.0, 0.025, 0.5, 1000.0, NAN);
  script.clocks = [&](std::size_t point, double time) {
    return tune::Reading{point == liar || point == 3 ? time * factor : time, time + 0.02};
  };
  CHECK(winner() == "d");
  CHECK(std::abs(journal().at(liar).time_ms.value() - times[liar]) < 0.1);
}

TEST_CASE_METHOD(ScriptedContest, "a long delay at each launch does not favour a slower kernel") {
  times = {4, 0.46, 9, 0.4, 5, 6, 0.6, 7};
  script.clocks = [](std::size_t, double time) { return tune::Reading{time, time + 0.19}; };
  CHECK(winner() == "d");
}

TEST_CASE_METHOD(ScriptedContest, "a host that is often late does not spoil true times") {
  script.clocks = [&](std::size_t point, double time) {
    return tune::Reading{time, time + (point == 3 && script.samples_of(3) % 4 != 0 ? 100 : 0.02)};
  };
  CHECK(winner() == "d");
  CHECK(journal().at(3).time_ms == 10.0);
}

TEST_CASE_METHOD(ScriptedContest, "an overdue run is named and stored as failed until it ends") {
  const Warnings warnings;
  tune::Journal opened = journal();
  opened.open();
  const tune::SupervisorLink unsupervised;
  tune::WatchedBench watched(script, opened, unsupervised, "job", std::chrono::milliseconds(20));
  watched.prepare(0);
  script.on_prepare = [&](std::size_t point) {
    while (!journal().has_failed(point)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    CHECK(contains(journal().at(point).failure, "had not ended after"));
  };
  watched.prepare(3);
  CHECK(contains(warnings.text(), "tuning job: d had not ended after"));
  CHECK(contains(warnings.text(), "its next run will skip it"));
  CHECK_FALSE(journal().has_failed(3));
}

TEST_CASE_METHOD(ScriptedContest, "when nothing works the error says why and nothing is kept") {
  checks = "exact;";
  script.on_prepare = [](std::size_t point) { throw tune::Rejected(point == 2 ? "odd" : "usual"); };
  const std::string error = refusal([&] { winner(); });
  CHECK(contains(error, "a and 6 more: usual"));
  CHECK(contains(error, "c: odd"));
  CHECK(store.contents().winners.empty());
  CHECK(store.contents().trials == 0);
}

TEST_CASE_METHOD(ScriptedContest, "a budget ends the search, and includes the baseline") {
  SECTION("tries") { options.max_tries = 3; }
  SECTION("seconds") {
    options.max_seconds = 25;
    times.assign(8, 10);  // Heats of 4, 11 and 11 runs.
  }
  winner();
  CHECK(script.prepared.size() == 3);
  CHECK(script.sampled.front() == 0);
}

TEST_CASE_METHOD(ScriptedContest, "progress follows each trial, and a stopped tuning resumes") {
  std::vector<TuneProgress> reports;
  options.progress = [&](const TuneProgress& progress) {
    reports.push_back(progress);
    if (reports.size() == 5) throw Error(CL_SUCCESS, "stop");
  };
  REQUIRE(contains(refusal([&] { winner(); }), "stop"));
  CHECK_FALSE(journal().winner());
  script.prepared.clear();
  CHECK(winner() == "d");
  CHECK(script.prepared == std::set<std::size_t>{1, 3, 5, 6, 7});  // The rest, and old finalists.
  REQUIRE(reports.size() == 9);
  CHECK(reports[1].best == "b");
  CHECK(reports[5].tried == 6);
  CHECK(reports[5].fraction == 0.75);
  CHECK(reports[8].finished);
}

TEST_CASE_METHOD(ScriptedContest, "a killed tuning resumes, and gives up on what killed it twice") {
  const int deaths = GENERATE(1, 2);
  for (int death = 0; death < deaths; ++death) {
    const pid_t child = fork_running([&] {
      script.on_prepare = [](std::size_t point) { point == 3 && raise(SIGKILL); };
      return !winner().empty();
    });
    siginfo_t end{};  // The child stays a zombie.
    REQUIRE(waitid(P_PID, child, &end, WEXITED | WNOWAIT) == 0);
    REQUIRE(end.si_status == SIGKILL);
    CHECK(journal().at(2).time_ms == 90.0);
  }
  CHECK(winner() == (deaths == 1 ? "d" : "g"));
  CHECK_FALSE(script.prepared.contains(2));
}

TEST_CASE_METHOD(ScriptedContest, "a point that a living process is trying is no failure") {
  journal().announce(3);
  journal().announce(3);
  CHECK(winner() == "d");
}

TEST_CASE_METHOD(ScriptedContest, "a winner serves only the checks that it passed, or none") {
  CHECK(winner() == "d");
  checks = "exact;";
  CHECK(journal().ranking().empty());
  script.on_prepare = [](std::size_t point) {
    if (point == 3) throw tune::Rejected("wrong");
  };
  CHECK(winner() == "g");
  CHECK(journal().winner() == 6U);
  checks = "";
  CHECK(journal().winner() == 6U);
  checks = "function;";
  CHECK_FALSE(journal().winner());
}

TEST_CASE_METHOD(ScriptedContest, "a tuning that is overtaken stores nothing under other checks") {
  checks = GENERATE("", "function;");
  tune::Journal overtaken = journal();
  overtaken.open();
  checks = "exact;";
  script.on_prepare = [](std::size_t point) {
    if (point == 3) throw tune::Rejected("wrong");
  };
  REQUIRE(winner() == "g");
  overtaken.announce(3);
  overtaken.record({3, 1.0});
  overtaken.record_winner(3);
  CHECK(overtaken.winner() == 3U);
  CHECK(journal().winner() == 6U);
  CHECK(journal().at(3).failure == "wrong");
}

TEST_CASE("names and reasons stay text in the table and in CSV") {
  const Tuning tuning(
      std::make_shared<tune::Record>(tune::Record{
          .trials = {{"=1+1", {}, 0.5}, {"b,c", {}, 2}, {"d", {}, {}, "no \"x\"\nhere"}}}),
      0);
  CHECK(tuning.csv() ==
        "candidate,time_ms,failure\n\"'=1+1\",0.500000,\n\"b,c\",2.000000,\n"
        "\"d\",failed,\"no \"\"x\"\"\nhere\"\n");
  CHECK(contains(tuning.table(), "2.0000      4.00  b,c\n"));
  CHECK(contains(tuning.table(), "d: no \"x\" here\n"));
  CHECK(contains(tuning.table(1), "and 2 more"));
}

TEST_CASE("a tuning can be printed, and its table gives each reason once") {
  const Tuning tuning(
      std::make_shared<tune::Record>(
          tune::Record{.trials = {{"a", {}, 0.5}, {"b", {}, {}, "a log"}, {"c", {}, {}, "a log"}},
                       .match = Match::other_shape,
                       .origin = "the winner at shape 8"}),
      0);
  std::ostringstream printed;
  printed << tuning << '|' << tuning.trials()[1] << '|' << Range(16, 4) << '|' << Range();
  CHECK(printed.str() == "a (0.5000 ms), the winner at shape 8|b (failed: a log)|16x4|auto");
  CHECK(contains(tuning.table(), "c: as b\n"));
}

TEST_CASE("the progress bar redraws on a terminal, and elsewhere writes one line") {
  TuneProgress progress{
      .name = "job", .tried = 2, .total = 4, .fraction = 0.5, .best = std::string(99, 'x')};
  SECTION("a terminal") {
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    REQUIRE(unlockpt(master) == 0);
    const int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    progress_bar(terminal)(progress);
    close(terminal);
    std::string drawn;
    for (char c = 0; read(master, &c, 1) == 1;) drawn += c;
    close(master);
    CHECK(drawn.starts_with("\r\x1b[Kclpulse: tuning job [########        ] 2/4"));
    CHECK(drawn.size() == 4 + 79);
  }
  SECTION("a file") {
    const Warnings output;
    progress_bar()(progress);
    progress.finished = true;
    progress_bar()(progress);
    CHECK(output.count() == 1);
    CHECK(output.text().starts_with("clpulse: tuning job"));
  }
}

}  // namespace
}  // namespace clpulse::test
