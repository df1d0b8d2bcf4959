// The sums and the formats, on made-up commands.
#include <random>

#include "made_up.hpp"
#include "report/csv.hpp"
#include "report/file_name.hpp"
#include "report/timeline.hpp"

namespace clpulse::test {
namespace {

template <typename Value>
std::string written(const Value& value) {
  report::Text text;
  put(text, value);
  return fmt::to_string(text);
}

}  // namespace

TEST_CASE("percentiles are exact for few durations, and close for many") {
  report::Durations few;
  for (Nanoseconds value = 200; value > 0; --value) few.add(value * 1000);
  CHECK(few.median() == 100'500);
  CHECK(few.p99() == 198'000);
  CHECK(few.total() == 20'100'000);

  std::mt19937_64 random(1);
  std::vector<Nanoseconds> values(20'000);
  report::Durations many;
  for (Nanoseconds& value : values) many.add(value = Nanoseconds(random() >> (24 + random() % 40)));
  std::ranges::sort(values);
  CHECK(std::abs(many.median() - values[10'000]) <= values[10'000] / 250 + 1);
  CHECK(std::abs(many.p99() - values[19'799]) <= values[19'799] / 250);
}

TEST_CASE("idle time is what no command covers, in any order of arrival") {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    report::IdleTime idle;
    std::string busy(300, '.');
    for (int i = 0; i < 20; ++i) {
      const std::size_t start = random() % 270;
      const std::size_t length = 1 + random() % 25;
      idle.add_busy(Nanoseconds(start), Nanoseconds(start + length));
      busy.replace(start, length, length, '#');
    }
    REQUIRE(idle.total() ==
            std::ranges::count(busy.substr(0, busy.rfind('#')).substr(busy.find('#')), '.'));
  }
}

TEST_CASE("idle time survives the merging of old gaps") {
  report::IdleTime idle;
  for (Nanoseconds i = 0; i < 50'000; ++i) idle.add_busy(10 * i, 10 * i + 7);
  CHECK(idle.total() == 3L * 49'999);
  idle.add_busy(0, 10L * 49'000);
  CHECK(idle.total() == 3L * 999);
}

TEST_CASE("a run of like launches adds up as they do one by one") {
  report::Command launch = launch_of("blur", 1000, 1500);
  launch.range = "frame";
  std::vector<report::CommandTimes> repeats;
  for (Nanoseconds turn = 1; turn < 20'000; ++turn) {
    const Nanoseconds started = 2000 * turn;
    repeats.push_back({0, 0, started, started + turn % 900, {.enqueued = started - turn % 700}});
  }
  report::Summary together;
  report::Summary singly;
  for (report::Summary* summary : {&together, &singly}) summary->add(launch);
  together.add_repeats(launch, repeats);
  Nanoseconds busy = launch.duration();
  Nanoseconds late = 0;
  for (const report::CommandTimes& times : repeats) {
    late += std::max<Nanoseconds>(times.ready.enqueued - launch.ended, 0);
    times.copy_to(launch);
    singly.add(launch);
    busy += launch.duration();
  }
  CHECK(summary_text(together, "") == summary_text(singly, ""));
  CHECK(together.totals().busy == busy);
  CHECK(together.totals().idle[report::IdleCause::host] == late);
}

TEST_CASE("the summary keeps compilation out of a kernel's time") {
  constexpr Nanoseconds kMillisecond = 1'000'000;
  const TimeSource source = GENERATE(TimeSource::driver, TimeSource::host);
  report::Summary summary;
  for (Nanoseconds i = 0; i < 3; ++i) {
    report::Command command =
        launch_of("blur", (100 + 3 * i) * kMillisecond, (102 + 3 * i) * kMillisecond);
    command.source = source;
    command.first_launch = i == 0;
    if (i == 0 && source == TimeSource::driver) command.compile_wait = 80 * kMillisecond;
    if (i == 0 && source == TimeSource::host) command.started -= 80 * kMillisecond;
    summary.add(command);
  }
  summary.add(report::HostSpan{report::Activity::build, 1, "clBuildProgram", 0, 10 * kMillisecond});
  summary.add(report::HostSpan{report::Activity::callback, 1, "callback", 0, 1500});
  summary.add(report::HostSpan{report::Activity::wait, 1, "clFinish", 0, 999});
  const std::string text = summary_text(summary, "title");
  INFO(text);
  CHECK(contains(text, "auto      3  6.00 ms  2.00 ms  2.00 ms"));
  CHECK(contains(text, "first launch waited 80.00 ms on compilation"));
  CHECK(contains(text, "compile      90.00 ms"));
  CHECK(contains(text, "compute       6.00 ms"));
  CHECK(contains(text, "device idle   2.00 ms"));
  CHECK(contains(text, "callbacks     1.50 us  1 call"));
}

TEST_CASE("names stay text") {
  CHECK(written(report::Cell{"blur"}) == "blur");
  CHECK(written(report::Cell{"a,\"b\""}) == "\"a,\"\"b\"\"\"");
  CHECK(written(report::Cell{"a;b"}) == "\"a;b\"");
  CHECK(written(report::Cell{"a\nb"}) == "\"a\nb\"");
  for (const std::string formula : {"=1+1", "+1", "-1", "@A1", " =1"}) {
    CHECK(written(report::Cell{formula}) == "'" + formula);
  }
  const std::string odd = "a\"b\\c\n\x01 größe 核 😀";
  CHECK(Json::parse(written(report::Quoted{odd})) == odd);
  std::mt19937 random(3);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(4, '\0');
    for (char& byte : bytes)
      byte = static_cast<char>(random() % 3 == 0 ? random() : 0x80 + random() % 0x78);
    REQUIRE(Json::accept(written(report::Quoted{bytes})));
  }
  CHECK(written(report::Microseconds{7}) == "0.007");
  CHECK(written(report::Microseconds{12'345'060}) == "12345.060");
}

TEST_CASE("the CSV headers keep their columns") {
  CHECK(report::kCommandHeader.starts_with(
      "process,device,device_name,queue,phase,kind,kernel,global_size,local_size,bytes,queued_ns,"
      "submitted_ns,started_ns,ended_ns,duration_ns,status,time_source,batched,first_launch,"
      "compile_wait_ns"));
  CHECK(report::kSummaryHeader.starts_with(
      "process,device,device_name,phase,kind,kernel,local_size,count,total_ns,median_ns,p99_ns,"
      "bytes,bytes_per_second,compile_wait_ns,failed,untimed,time_source"));
}

TEST_CASE("file names expand") {
  setenv("CLPULSE_TEST_RANK", "7", 1);
  CHECK(report::expand_file_name("a%%p-%p-%q{CLPULSE_TEST_RANK}%q{CLPULSE_UNSET}", 42) ==
        "a%p-42-7");
  for (const char* bad : {"%", "%x", "%q", "%q{", "%q{}"}) {
    CHECK_THROWS_AS(report::expand_file_name(bad, 1), std::runtime_error);
  }
  CHECK(report::with_suffix("/a.b/out.csv", "9") == "/a.b/out.9.csv");
  CHECK(report::with_suffix("/a.b/.out", "9") == "/a.b/.out.9");
}

TEST_CASE("overlapping commands get lanes, and no event straddles a page") {
  const ScratchFolder folder;
  const std::string path = folder / "t.json";
  report::TraceFile file(report::Output::claim(path, ""));
  report::Timeline timeline(file, {1, "test"}, 1);
  CHECK(parse_trace(read_file(path)).empty());
  for (Nanoseconds i = 0; i < 700; ++i) timeline.add(launch_of("k", 10 * i, 10 * i + 15), {});
  file.flush();
  const std::string text = read_file(path);
  const std::vector<TraceEvent> events = parse_trace(text);
  REQUIRE(events.size() == 700);
  CHECK(events[698].track == "queue 1 (gpu)");
  CHECK(events[699].track == "queue 1, lane 2 (gpu)");
  for (std::size_t cut = 4096; cut < text.size() - 4; cut += 4096) {
    REQUIRE(Json::accept(text.substr(0, cut) + "]}"));
  }
  file.close();
  CHECK(read_file(path).ends_with("}}\n]}\n"));
}

}  // namespace clpulse::test
