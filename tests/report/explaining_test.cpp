// What the summary says of real programs, and of those that die.
#include <csignal>
#include <regex>

#include "made_up.hpp"

namespace clpulse::test {
namespace {

// A line of the summary, by its first words.
std::string line_with(const std::string& text, const std::string& start) {
  const std::string all = squeezed(text);
  const std::size_t begin = all.find("\n " + start);
  return begin == std::string::npos ? ""
                                    : all.substr(begin + 2, all.find('\n', begin + 1) - begin - 2);
}

}  // namespace

TEST_CASE_METHOD(Reported, "a program that dies still gets its summary and whole files") {
  const int signal = GENERATE(SIGINT, SIGTERM, SIGABRT, SIGKILL);
  const Captured result = run(Words{"env", "--default-signal", "prlimit", "--core=0"} +
                              with_reports({kSubject, "die", std::to_string(signal)}));
  CHECK(result.status == 128 + signal);
  expect_parts(result.err, {"summary of report_subject", "write_buffer 50 ", "clFinish 1 ",
                            "after the process was killed", "1 command whose end was not seen"});
  CHECK(read_csv(csv).size() == 51);
  CHECK(named(events(), "X", "write_buffer").size() == 50);
  CHECK(read_file(trace).ends_with("}\n]}\n"));
  only(read_csv(summary_csv), {{"kind", "write_buffer"}, {"count", "50"}});
}

TEST_CASE_METHOD(Reported, "a process that outlives the command completes its reports") {
  succeed({"sh", "-c",
           R"($0 run --summary --csv $2 -- sh -c "$1 outlive $3/go >/dev/null 2>$3/err &
                while [ ! -s $2 ]; do sleep 0.01; done"
              touch $3/go
              while ! grep -q 'host time' $3/err; do sleep 0.01; done)",
           kClpulse, kSubject, csv, folder.path()});
  CHECK(where(read_csv(csv), {{"kind", "write_buffer"}}).size() == 7);
  expect_parts(read_file(folder / "err"), {"write_buffer 7 "});
}

TEST_CASE_METHOD(Reported, "a range may begin before OpenCL does, and does not start it") {
  CHECK(succeed(with_reports({kSubject, "early-range"})).err.empty());
  only(read_csv(csv), {{"kind", "write_buffer"}, {"range", "main"}});
}

TEST_CASE_METHOD(Reported, "no row is lost while a pipe's reader is slow") {
  const Words launcher =
      GENERATE(Words{kClpulse, "run", "--"}, Words{"env", "OPENCL_LAYERS=" + kLayer});
  const Captured result = succeed(Words{"sh", "-c", R"("$@" | (sleep 1; grep -c write_buffer))",
                                        "sh", "env", "CLPULSE_CSV=/dev/stdout"} +
                                  launcher + Words{kSubject, "writes", "25000"});
  CHECK(result.out == "25000\n");
  CHECK(result.err.empty());
}

TEST_CASE_METHOD(Reported, "calls, builds and memory are counted") {
  const Captured result = succeed(with_reports({kSubject, "build-and-allocate"}));
  expect_parts(result.err, {"wall time", "peak device memory 3.07 MB", "clBuildProgram 4 ",
                            "add_one, churn 3 1 ", "CL_BUILD_PROGRAM_FAILURE 1"});
}

TEST_CASE_METHOD(Reported, "waiting is set apart from work") {
  const Captured result = succeed(with_reports({kSubject, "known"}));
  INFO(result.err);
  // The count, and then a number and a unit for each time.
  CHECK(
      std::regex_match(line_with(result.err, "clFinish"), std::regex("clFinish 1 .* [0-9.]+ m?s")));
  CHECK(std::regex_match(line_with(result.err, "clBuildProgram"),
                         std::regex("clBuildProgram 1 [0-9.]+ m?s")));
}

TEST_CASE_METHOD(Reported, "rows say what each command waited for, and report reads that back") {
  const Captured result =
      succeed(simulated("needs-flush") + with_reports({kSubject, "idle-causes"}));
  const Rows rows = read_csv(csv);
  const auto held = [&](const char* bytes, const char* until) {
    const Row row = only(rows, {{"bytes", bytes}});
    CAPTURE(bytes, until);
    CHECK(number(row, until) - number(row, "enqueued_ns") >= 29 * kMs);
  };
  held("2", "unblocked_ns");
  held("3", "flushed_ns");
  held("5", "dependencies_ended_ns");
  const Row late = only(rows, {{"bytes", "6"}});
  CHECK(number(late, "enqueued_ns") - number(late, "waited_ns") >= 29 * kMs);

  const std::string saved = succeed({kClpulse, "report", csv}).out;
  for (const char* cause : {"a user event was not set", "the commands were not flushed",
                            "another queue had not finished", "the host had enqueued nothing"}) {
    CAPTURE(cause, result.err, saved);
    CHECK_FALSE(line_with(result.err, cause).empty());
    CHECK(line_with(result.err, cause) == line_with(saved, cause));
  }
}

TEST_CASE_METHOD(Reported, "commands are totalled under their ranges, which the timeline shows") {
  expect_silence({kSubject, "ranges"});
  expect_silence(layered() + Words{kSubject, "ranges"});
  const Captured result = succeed(with_reports({kSubject, "ranges"}));
  const Rows rows = read_csv(csv);
  CHECK(where(rows, {{"range", "'=frame"}}).size() == 2);
  CHECK(where(rows, {{"range", "'=frame > a,b"}}).size() == 4);
  CHECK(where(rows, {{"range", ""}, {"kind", "write_buffer"}}).size() == 3);
  INFO(result.err);
  CHECK(
      std::regex_match(line_with(result.err, "=frame 2"), std::regex(R"(=frame 2 \S+ \S+ 6 .*)")));
  Words tracks;
  for (const TraceEvent& span : named(events(), "X", "=frame > a,b"))
    tracks.push_back(span.track.substr(0, 11));
  std::ranges::sort(tracks);
  CHECK(tracks == Words{"host ranges", "host ranges", "ranges on q", "ranges on q"});
}

TEST_CASE_METHOD(Reported,
                 "unified memory has the phase of its pointers, and an unknown call is named") {
  const Captured result =
      succeed(with_reports({kSubject, "unified"}), {"OPENCL_LAYERS=" CLPULSE_STRICT_DRIVER});
  Words found;
  for (const Row& row : where(read_csv(csv), {{"kind", "svm_memcpy"}}))
    found.push_back(row.at("phase") + " " + row.at("bytes"));
  CHECK(found == Words{"upload 1", "upload 2", "download 3", "other 4", "download 5", "other 6"});
  expect_parts(result.err, {"peak device memory 67.54 kB", "any commands of clEnqueue"});
}

TEST_CASE_METHOD(Reported, "the files of Open MPI's ranks give one summary and one timeline",
                 "[.mpi]") {
  succeed(on_ranks(2) + Words{kClpulse, "run", "--csv", folder / "%q{OMPI_COMM_WORLD_RANK}.csv",
                              "--trace", folder / "%q{OMPI_COMM_WORLD_RANK}.json", "--", "sh", "-c",
                              "exec $0 writes $((10 + 990 * OMPI_COMM_WORLD_RANK))", kSubject});
  const Row row = read_csv(folder / "1.csv").back();
  CHECK(row.at("rank") == "1");
  CHECK(row.at("host") + "\n" == succeed({"uname", "-n"}).out);
  expect_parts(succeed({kClpulse, "report", folder / "0.csv", folder / "1.csv"}).out,
               {"imbalance: rank", "\n rank 0 " + row.at("host"), "write_buffer 1010 "});
  succeed({kClpulse, "report", "--trace", trace, folder / "0.json", folder / "1.json"});
  CHECK(named(events(), "X", "write_buffer").size() == 1010);
}

}  // namespace clpulse::test
