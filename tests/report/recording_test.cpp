// What the reports say of programs whose work is known.
#include <csignal>

#include "made_up.hpp"

namespace clpulse::test {
namespace {

void check_counts_and_bytes(const Rows& rows, const Rows& summary) {
  CHECK(rows.size() == 16);
  only(rows, {{"kind", "create_buffer"},
              {"phase", "upload"},
              {"bytes", "65536"},
              {"time_source", "host"}});
  CHECK(where(rows, {{"kind", "write_buffer"}, {"bytes", "4096"}, {"queue", "1"}}).size() == 3);
  CHECK(where(rows, {{"kernel", "add_one"}, {"global_size", "64"}, {"local_size", "16"}}).size() ==
        5);
  CHECK(
      where(rows, {{"kernel", "add_one"}, {"global_size", "16x1"}, {"local_size", "8x1"}}).size() ==
      3);
  CHECK(where(rows, {{"kernel", "add_one"}, {"first_launch", "1"}}).size() == 2);
  CHECK(where(rows, {{"local_size", "16"}}).at(0).at("first_launch") == "1");
  only(rows, {{"kind", "read_buffer"}, {"status", "CL_INVALID_VALUE"}, {"duration_ns", ""}});
  only(rows, {{"kind", "marker"}, {"status", "complete"}});

  CHECK(summary.size() == 6);
  only(summary, {{"kernel", "add_one"}, {"local_size", "16"}, {"count", "5"}});
  only(summary, {{"kernel", "add_one"}, {"local_size", "8x1"}, {"count", "3"}});
  only(summary, {{"phase", "download"}, {"count", "1"}, {"bytes", "1000"}, {"failed", "1"}});
  CHECK(sum(where(summary, {{"phase", "upload"}}), "bytes") == 65536 + 3 * 4096);
  const Row writes = only(summary, {{"kind", "write_buffer"}});
  CHECK(number(writes, "total_ns") == sum(where(rows, {{"kind", "write_buffer"}}), "duration_ns"));
  CHECK(std::abs(number(writes, "bytes_per_second") -
                 kMs * 1000 * 3 * 4096 / number(writes, "total_ns")) <= 1);
}

void check_order_of_times(const Rows& rows, long long began) {
  long long previous_end = began;
  for (const Row& row : where(rows, {{"queue", "1"}, {"status", "complete"}})) {
    INFO(row.at("kind") << " " << row.at("time_source"));
    CHECK(number(row, "queued_ns") > began);
    CHECK(number(row, "queued_ns") <= number(row, "submitted_ns"));
    CHECK(number(row, "submitted_ns") <= number(row, "started_ns"));
    CHECK(number(row, "duration_ns") == number(row, "ended_ns") - number(row, "started_ns"));
    CHECK(number(row, "duration_ns") >= 0);
    if (row.at("time_source") == "driver") CHECK(number(row, "started_ns") >= previous_end);
    if (row.at("time_source") == "driver") previous_end = number(row, "ended_ns");
  }
}

void check_timeline(const std::vector<TraceEvent>& events, const Rows& rows) {
  const auto launches = named(events, "X", "add_one");
  const Rows launch_rows = where(rows, {{"kernel", "add_one"}});
  REQUIRE(launches.size() == launch_rows.size());
  for (std::size_t i = 0; i < launches.size(); ++i) {
    CHECK(launches[i].track.starts_with("queue 1"));
    CHECK(std::abs(launches[i].started - number(launch_rows[i], "started_ns")) <= 8);
    CHECK(launches[i].ended - launches[i].started == number(launch_rows[i], "duration_ns"));
  }
  CHECK(named(events, "X", "clBuildProgram").at(0).ended < launches.front().started);
  CHECK(named(events, "X", "create_buffer").at(0).track.starts_with("host uploads"));
  for (const char* wait : {"clFinish", "clWaitForEvents", "blocking transfer"}) {
    CHECK(named(events, "X", wait).at(0).track.starts_with("host waits"));
  }
  const TraceEvent callback = named(events, "X", "callback").at(0);
  CHECK(callback.track.starts_with("host callbacks"));
  CHECK(callback.ended - callback.started >= 20 * kMs);
  CHECK(named(events, "i", "read_buffer").size() == 1);
}

Rows check_known_work(const Reported& reports, const Captured& result) {
  Rows rows = read_csv(reports.csv);
  check_counts_and_bytes(rows, read_csv(reports.summary_csv));
  check_order_of_times(rows, printed(result, "began"));
  check_timeline(reports.events(), rows);
  CHECK(occurrences(result.err, "clpulse:") == 1);
  CHECK(contains(result.err, " 3 calls\n"));
  return rows;
}

}  // namespace

TEST_CASE_METHOD(Reported, "known launches, bytes and durations are reported") {
  // With --hang-after, the times come by way of the engine.
  const Words options = GENERATE(Words{}, Words{"--hang-after", "100", "--wait", "sleep"});
  const Captured result = succeed(with_reports({kSubject, "known"}, options));
  const Rows rows = check_known_work(*this, result);
  CHECK(where(rows, {{"time_source", "driver"}}).size() == 14);

  const Row nap = only(rows, {{"kind", "native_kernel"}, {"phase", "compute"}});
  CHECK(number(nap, "duration_ns") >= 49 * kMs);
  CHECK(number(nap, "started_ns") <= printed(result, "nap_began") + kMs);
  CHECK(number(nap, "ended_ns") >= printed(result, "nap_ended") - kMs);
  CHECK(number(nap, "ended_ns") <= named(events(), "X", "clFinish").back().ended + kMs);
}

TEST_CASE_METHOD(Reported, "each launch of a long burst has its own row, in order") {
  const Captured result = succeed(with_reports({kSubject, "bursts"}));
  const Rows rows = read_csv(csv);
  const Rows launches = where(rows, {{"kernel", "add_one"}, {"status", "complete"}});
  REQUIRE(launches.size() == 3000);
  std::size_t misplaced = 0;
  for (std::size_t turn = 0; turn < launches.size(); ++turn) {
    const Row& row = launches[turn];
    if (row.at("global_size") != std::to_string(16 * (1 + turn / 7 % 5)) ||
        row.at("range") != (turn % 500 == 499 ? "rare" : "") ||
        (turn != 0 && number(row, "started_ns") < number(launches[turn - 1], "ended_ns"))) {
      ++misplaced;
    }
  }
  CHECK(misplaced == 0);
  only(rows, {{"kernel", "add_one"}, {"status", "CL_INVALID_WORK_GROUP_SIZE"}});
  const Row total = only(read_csv(summary_csv), {{"count", "3000"}, {"failed", "1"}});
  CHECK(number(total, "total_ns") == sum(launches, "duration_ns"));
  CHECK(named(events(), "X", "add_one").size() == 3000);
  expect_parts(result.err, {"clEnqueueNDRangeKernel 3001 "});
  CHECK_FALSE(contains(result.err, "not seen"));
}

TEST_CASE_METHOD(Reported, "each failed launch of a burst has its row") {
  succeed(with_reports({kSubject, "bursts"}),
          {"OPENCL_LAYERS=" CLPULSE_BUILD_DIR "/tests/libcheck_faulty_driver.so"});
  CHECK(where(read_csv(csv), {{"status", "CL_OUT_OF_RESOURCES"}}).size() == 3000);
}

TEST_CASE_METHOD(Reported, "a launch that never ends holds back no earlier one's row") {
  const Captured result = run(with_reports({kSubject, "die-in-series", csv}));
  CHECK(result.status == 128 + SIGKILL);
  CHECK(where(read_csv(csv), {{"kernel", "hold"}}).size() == 100);
  expect_parts(result.err, {"6 commands whose end was not seen"});
}

TEST_CASE_METHOD(Reported, "a summary alone has the same counts") {
  const Captured result =
      succeed({kClpulse, "run", "--summary-csv", summary_csv, "--", kSubject, "known"});
  const Rows summary = read_csv(summary_csv);
  const Row row = only(summary, {{"local_size", "16"}, {"count", "5"}, {"time_source", "driver"}});
  CHECK(number(row, "median_ns") > 0);
  CHECK(number(only(summary, {{"kind", "native_kernel"}}), "total_ns") >= 49 * kMs);
  CHECK(result.err.empty());
}

TEST_CASE_METHOD(Reported, "reports are right on the simulated drivers") {
  const std::string driver = GENERATE("bad-timestamps", "beignet", "needs-flush");
  INFO(driver);
  const Captured result =
      succeed(Words{kClpulse, "simulate", driver, "--"} + with_reports({kSubject, "known"}));
  const Rows rows = check_known_work(*this, result);
  const Row nap = only(rows, {{"kind", "native_kernel"}});
  CHECK(number(nap, "duration_ns") >= 45 * kMs);
  CHECK(number(nap, "started_ns") >= named(events(), "X", "callback").at(0).started);
  if (driver == "bad-timestamps") {
    for (const Row& row : where(rows, {{"queue", "1"}, {"status", "complete"}})) {
      CHECK(number(row, "ended_ns") <= printed(result, "all_seen") + 10 * kMs);
    }
    CHECK(where(rows, {{"kind", "kernel"}, {"time_source", "driver"}}).empty());
    CHECK((contains(result.err, "host times") || contains(result.err, "repaired times")));
  }
}

TEST_CASE_METHOD(Reported, "a driver with no clock gets the host's times", "[.no-clock]") {
  const Rows rows = check_known_work(*this, succeed(with_reports({kSubject, "known"})));
  CHECK(where(rows, {{"time_source", "driver"}}).empty());
  CHECK(number(only(rows, {{"kernel", "churn"}, {"time_source", "host"}}), "duration_ns") > kMs);
}

TEST_CASE_METHOD(Reported, "a device on a server is reported on the host's clock", "[.remote]") {
  const Captured result = succeed(with_reports({kSubject, "known"}));
  const Rows rows = check_known_work(*this, result);
  CHECK(number(only(rows, {{"kernel", "churn"}}), "duration_ns") > kMs);
  for (const Row& row : where(rows, {{"queue", "1"}, {"status", "complete"}})) {
    INFO(row.at("kind"));
    CHECK(number(row, "ended_ns") <= printed(result, "all_seen") + 10 * kMs);
  }
}

TEST_CASE_METHOD(Reported, "each kind of transfer has its bytes and direction") {
  succeed(with_reports({kSubject, "transfers"}));
  Words found;
  for (const Row& row : read_csv(csv)) {
    found.push_back(row.at("kind") + " " + row.at("phase") + " " + row.at("bytes"));
  }
  CHECK(found == Words{"create_buffer upload 65536", "create_image upload 1024",
                       "fill_buffer other 400", "copy_buffer other 300",
                       "write_buffer_rect upload 32", "copy_buffer_rect other 32",
                       "fill_image other 128", "copy_image_to_buffer other 128",
                       "copy_buffer_to_image other 128", "read_image download 128",
                       "map_buffer download 200", "unmap_mem_object other 0", "map_buffer other 0",
                       "unmap_mem_object upload 200", "migrate_mem_objects download 65536",
                       "svm_memcpy upload 500", "svm_memcpy download 600", "barrier other 0"});
}

TEST_CASE_METHOD(Reported, "a first launch's compilation is not the kernel's time") {
  const std::string device = GENERATE("pthread", "basic");
  const Captured result = succeed(with_reports({kSubject, "rebuild"}),
                                  {"POCL_KERNEL_CACHE=0", "POCL_DEVICES=" + device});
  const Rows launches = where(read_csv(csv), {{"kind", "kernel"}});
  REQUIRE(launches.size() == 4);
  for (std::size_t i = 0; i < launches.size(); ++i) {
    CHECK(launches[i].at("first_launch") == (i % 2 == 0 ? "1" : "0"));
    if (i % 2 != 0) CHECK(launches[i].at("compile_wait_ns") == "0");
  }
  CHECK(number(launches[0], "compile_wait_ns") > 5 * kMs);
  const Row row = only(read_csv(summary_csv), {{"kernel", "add_one"}});
  CHECK(number(row, "compile_wait_ns") == sum(launches, "compile_wait_ns"));
  CHECK(number(row, "total_ns") == sum(launches, "duration_ns"));
  CHECK(contains(result.err, "on compilation"));
}

TEST_CASE_METHOD(Reported, "arrows lead from a user event and across queues") {
  succeed(with_reports({kSubject, "dependencies"}, {"--check"}));
  const std::vector<TraceEvent> all = events();
  const auto span_around = [&](const TraceEvent& point) {
    const auto span = std::ranges::find_if(all, [&](const TraceEvent& event) {
      return event.type == "X" && event.track == point.track && event.started <= point.started &&
             point.started <= event.ended;
    });
    return span != all.end() ? span->name + " on " + span->track.substr(0, 7) : "nothing";
  };
  std::map<std::string, std::string> by_id;
  for (const TraceEvent& start : named(all, "s", "waits for")) by_id[start.id] = span_around(start);
  Words arrows;
  for (const TraceEvent& end : named(all, "f", "waits for")) {
    arrows.push_back(by_id.at(end.id) + " to " + span_around(end));
  }
  std::ranges::sort(arrows);
  CHECK(arrows == Words{"clSetUserEventStatus on host us to write_buffer on queue 2",
                        "write_buffer on queue 2 to write_buffer on queue 1"});
}

TEST_CASE_METHOD(Reported, "the program cannot tell that its queues have profiling") {
  const Captured bare = succeed({kSubject, "look"});
  CHECK(occurrences(bare.out, "times -7") == 6);
  CHECK(succeed(with_reports({kSubject, "look"})).out == bare.out);
  const Rows rows = read_csv(csv);
  CHECK(where(rows, {{"kind", "write_buffer"}, {"time_source", "driver"}}).size() == 8);
  only(rows, {{"device", ""}, {"status", "CL_INVALID_COMMAND_QUEUE"}});
}

TEST_CASE_METHOD(Reported, "failed, unfinished and exit handlers' commands have rows") {
  const Captured result = succeed(with_reports({kSubject, "exit"}));
  const Rows rows = read_csv(csv);
  CHECK(only(rows, {{"bytes", "1"}, {"duration_ns", ""}}).at("status").starts_with("CL_"));
  only(rows, {{"bytes", "2"}, {"status", "queued"}, {"duration_ns", ""}});
  only(rows, {{"bytes", "4"}, {"status", "complete"}, {"time_source", "driver"}});
  CHECK(contains(result.err, "1 failed; 1 unfinished"));
}

#ifndef CLPULSE_SANITIZED  // These programs are not built with the sanitizers.

TEST_CASE_METHOD(Reported, "the PyOpenCL example's sweep is reported") {
  const Captured result = succeed(with_reports({CLPULSE_PYTHON, kExample, "64", "256", "1000000"}),
                                  {"PYOPENCL_NO_CACHE=1"});
  CHECK(contains(result.out, "block size 1000000 rejected"));
  const Rows summary = read_csv(summary_csv);
  const Rows rows = read_csv(csv);
  CHECK(summary.size() == 5);
  for (const std::string block : {"64", "256"}) {
    const Row row = only(summary, {{"kernel", "square"}, {"local_size", block}, {"count", "20"}});
    std::vector<long long> times;
    for (const Row& launch : where(rows, {{"local_size", block}, {"global_size", "1048576"}})) {
      times.push_back(number(launch, "duration_ns"));
    }
    std::ranges::sort(times);
    REQUIRE(times.size() == 20);
    CHECK(times[0] > 10'000);
    CHECK(number(row, "median_ns") == (times[9] + times[10]) / 2);
    CHECK(number(row, "p99_ns") == times[19]);
  }
  only(summary, {{"local_size", "1000000"}, {"count", "0"}, {"failed", "1"}});
  only(summary, {{"kind", "create_buffer"}, {"phase", "upload"}, {"bytes", "12582912"}});
  only(summary, {{"kind", "read_buffer"}, {"count", "2"}, {"bytes", "8388608"}});
}

TEST_CASE_METHOD(Reported, "clpeak's launches are reported", "[.clpeak]") {
  const Captured result = succeed(with_reports({"clpeak", "--kernel-latency"}));
  CHECK(contains(result.out, "Kernel launch latency"));
  const Rows launches = where(read_csv(csv), {{"kind", "kernel"}, {"status", "complete"}});
  const Row row = only(read_csv(summary_csv), {{"kind", "kernel"}, {"failed", "0"}});
  REQUIRE(launches.size() > 1000);
  CHECK(number(row, "count") == std::ssize(launches));
  CHECK(number(row, "total_ns") == sum(launches, "duration_ns"));
}

#endif

}  // namespace clpulse::test
