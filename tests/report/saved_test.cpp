// `report` and `compare`, on saved files.
#include <random>
#include <regex>

#include "analysis/sheet.hpp"
#include "made_up.hpp"
#include "report/csv.hpp"

namespace clpulse::test {
namespace {

// As the first release wrote it.
const std::string kReleaseFile =
    "process,device,device_name,queue,phase,kind,kernel,global_size,local_size,bytes,queued_ns,"
    "submitted_ns,started_ns,ended_ns,duration_ns,status,time_source,batched,first_launch,"
    "compile_wait_ns\n"
    "7,1,gpu,,upload,create_buffer,,,,4000000,900000000000,900000000000,900000000000,900001000000,"
    "1000000,complete,host,0,0,0\n"
    "7,1,gpu,1,compute,kernel,'=blur,64x64,8x8,0,900002000000,900002000000,900003000000,"
    "900009000000,6000000,complete,driver,0,1,1000000\n"
    "7,1,gpu,1,download,read_buffer,,,,4000000,900011000000,900011000000,900012000000,900014000000,"
    "2000000,complete,driver,0,0,0\n"
    "7,1,gpu,1,download,read_buffer,,,,8,900015000000,,,,,CL_INVALID_VALUE,,0,0,0\n";

std::string replaced(const std::string& text, const char* pattern, const char* with) {
  return std::regex_replace(text, std::regex(pattern), with);
}

struct Saved {
  ScratchFolder folder;

  std::string save(const std::string& name, const std::string& text) const {
    write_file(folder / name, text);
    return folder / name;
  }
  Captured report_on(const std::string& text) const {
    return run({kClpulse, "report", save("rows.csv", text)});
  }

  std::string save_run(const std::string& name, const report::ProcessLabel& process,
                       const Words& kernels, int launches,
                       const std::function<Nanoseconds(const std::string&)>& length) const {
    report::Text text;
    report::put(text, report::kCommandHeader);
    Nanoseconds now = 1000 * kMs;
    for (int i = 0; i < launches; ++i) {
      for (const std::string& kernel : kernels) {
        const report::Command command = launch_of(kernel, now, now + length(kernel));
        put_row(text, process, command);
        now = command.ended;
      }
    }
    return save(name, fmt::to_string(text));
  }
};

}  // namespace

TEST_CASE_METHOD(Saved, "the first release's files are summed up") {
  const Captured result = report_on(kReleaseFile);
  CHECK(result.status == 0);
  expect_parts(result.out, {"wall time 14.00 ms", "=blur 64x64 8x8 1 6.00 ms", "2.00 GB/s 1 failed",
                            "the host had enqueued nothing 2.00 ms", "CL_INVALID_VALUE 1"});
  CHECK_FALSE(contains(result.out, "compilation"));
}

TEST_CASE_METHOD(Saved, "a file reads the same however a spreadsheet has saved it") {
  const std::string semicolons = replaced(kReleaseFile, ",", ";");
  const std::string clean = report_on(kReleaseFile).out;
  for (const std::string& variant :
       {semicolons, replaced(kReleaseFile, ",", "\t"), replaced(kReleaseFile, "\n", "\r\n"),
        replaced(kReleaseFile, "\n", "\r"), replaced(kReleaseFile, "\n", ",,\n,,,\n\n"),
        "\ufeffMy run, on Monday\n\n" + kReleaseFile, replaced(kReleaseFile, "gpu", "\" gpu \""),
        replaced(kReleaseFile, "duration_ns", "Duration NS"),
        replaced(kReleaseFile, "complete", "COMPLETE"),
        replaced(semicolons, ";6000000", ";6.000.000"),
        replaced(semicolons, ";4000000", ";4000000,00"),
        replaced(kReleaseFile, ",4000000", ",\"4,000,000\""),
        replaced(kReleaseFile, ",6000000", ",6E+06"),
        kReleaseFile.substr(0, kReleaseFile.size() - 1),
        kReleaseFile + kReleaseFile.substr(0, kReleaseFile.find('\n') + 1)}) {
    const Captured result = report_on(variant);
    CAPTURE(variant, result.err);
    CHECK(result.out == clean);
    CHECK(result.err.empty());
  }
}

TEST_CASE_METHOD(Saved, "a no-break space does not make another device") {
  const std::string spaced = replaced(kReleaseFile, "gpu", "my gpu");
  CHECK(report_on(replaced(spaced, "my gpu,,", "my\u00a0gpu,,")).out == report_on(spaced).out);
}

TEST_CASE_METHOD(Saved, "times that were rounded give a warning, and no idle time") {
  const Captured result = report_on(replaced(kReleaseFile, "9000[0-9]{8}", "9.00E+11"));
  CHECK(result.status == 0);
  CHECK(contains(result.err, "were rounded"));
  expect_parts(result.out, {"compute 6.00 ms"});
  CHECK_FALSE(contains(result.out, "idle"));
}

TEST_CASE_METHOD(Saved, "a last row that was cut short is a warning, wherever the cut is") {
  const std::size_t row = kReleaseFile.find("7,1,gpu,1,download");
  for (std::size_t cut = row + 1; cut < kReleaseFile.find('\n', row); cut += 7) {
    const Captured result = report_on(kReleaseFile.substr(0, cut));
    CAPTURE(cut, result.err);
    CHECK(result.status == 0);
    CHECK(contains(result.err, "rows.csv: line 4: the last row is cut short"));
    CHECK((contains(result.out, "=blur") && !contains(result.out, "read_buffer")));
  }
}

TEST_CASE_METHOD(Saved,
                 "a file that is damaged, or not ours, gets its name, its line and the cause") {
  const auto [text, message] = GENERATE(table<std::string, std::string>(
      {{"", "it is empty"},
       {"a,b\n1,2\n", "no header has a column phase"},
       {"phase,b\n1,2\n", "line 1: the header has no column process"},
       {std::string(report::kSummaryHeader), "line 1: this is a file of --summary-csv"},
       {std::string("p\0h\0", 4), "it is UTF-16"},
       {"{}", "it is JSON"},
       {replaced(kReleaseFile, ",6000000", ",six"), "line 3: duration_ns is \"six\""},
       {replaced(kReleaseFile, ",6000000", ",7000000"), "line 3: duration_ns is \"7000000\""},
       {replaced(kReleaseFile, ",driver,0,1,1000000", ""), "line 3: time_source is empty"},
       {replaced(kReleaseFile, ",4000000", ",512.000"), "line 2: bytes is \"512.000\""},
       {replaced(kReleaseFile, "compute", "work"), "line 3: phase is \"work\""},
       {replaced(kReleaseFile, "64x64", "64y"), "line 3: global_size"},
       {replaced(kReleaseFile, "'=blur", "\"blur"), "line 3: a quote is never closed"},
       {kReleaseFile + std::string(9, '\0'), "line 6: it holds binary data"}}));
  const Captured result = report_on(text);
  CAPTURE(message, result.err);
  CHECK(result.status == 2);
  CHECK(contains(result.err, "rows.csv: " + message));
  CHECK(result.out.empty());
}

TEST_CASE("rows that cross the reader's blocks are whole") {
  std::string text = "key,value\r\n";
  constexpr int kRows = 150'000;
  for (int i = 0; i < kRows; ++i) text += std::to_string(i) + ",\"a\"\"\r\nb\"\r\n";
  std::istringstream input(text);
  sheet::Reader reader(input, "key");
  int whole = 0;
  for (sheet::Row row; reader.next(row);)
    whole +=
        row.cells == Words{std::to_string(whole), "a\"\nb"} && row.line == 2U + 2 * whole ? 1 : 0;
  CHECK(whole == kRows);
}

TEST_CASE_METHOD(Saved, "ranks give one summary and one timeline, on one clock") {
  const auto of = [](Nanoseconds length) { return [=](const std::string&) { return length; }; };
  const std::string first = save_run("0.csv", {5, "", 0, "a", 1'000'000}, {"k"}, 10, of(kMs));
  const std::string second = save_run("1.csv", {5, "", 1, "b", 1'000'250}, {"k"}, 10, of(3 * kMs));
  const std::string merged = folder / "merged.json";
  expect_parts(succeed({kClpulse, "report", "--trace", merged, first, second}).out,
               {"rank 1 is busy 1.50 times as long as the mean, and rank 0 0.50",
                "rank 1 b 30.00 ms", "k auto 20 40.00 ms"});
  const auto check_timeline = [&] {
    const auto spans = named(parse_trace(read_file(merged)), "X", "k");
    REQUIRE(spans.size() == 20);
    CHECK(spans[10].started - spans[0].started == 250 * kMs);
    const Json events = Json::parse(read_file(merged)).at("traceEvents");
    CHECK(events.front().at("pid") != events.back().at("pid"));
  };
  check_timeline();

  std::filesystem::rename(merged, folder / "once.json");
  succeed({kClpulse, "report", "--trace", merged, folder / "once.json"});
  check_timeline();

  succeed({kClpulse, "report", "--trace", folder / "0.json", first});
  succeed({kClpulse, "report", "--trace", folder / "1.json", second});
  succeed({kClpulse, "report", "--trace", merged, folder / "0.json", folder / "1.json"});
  check_timeline();

  expect_run({kClpulse, "report", "--trace", merged, save("bad.json", "{\"traceEvents\":[\n{,")}, 2,
             {"bad.json: parse error at line 2"});
  for (const std::string& precious : {first, save("run.json", R"({"traceEvents":[]})")})
    expect_run({kClpulse, "report", "--trace", precious, second}, 2, {"is not replaced"});
  check_timeline();
}

TEST_CASE_METHOD(Saved, "compare fails for a slow-down beyond both the limit and the noise") {
  std::mt19937 random(5);
  // Each launch varies by a tenth, and some are held up as by other work on the machine.
  const auto run_with = [&](const Words& kernels, double blur, unsigned percent_disturbed = 10) {
    return save_run(std::to_string(random()), {5}, kernels, 50, [&](const std::string& kernel) {
      const double length =
          (kernel == "blur" ? blur : 1) * static_cast<double>(950 + random() % 100);
      return static_cast<Nanoseconds>(length * (random() % 100 < percent_disturbed ? 2000 : 1000));
    });
  };
  const std::string base = run_with({"blur", "old"}, 1);
  const auto compare = [&](const std::string& next, const std::string& limit = "20%") {
    return Words{kClpulse, "compare", base, next, "--fail-above", limit};
  };
  for (int round = 0; round < 5; ++round)
    expect_run(compare(run_with({"blur", "old"}, 1), "0"), 0, {"no change beyond the noise"});
  expect_run(compare(run_with({"blur", "old"}, 1, 70)), 0);

  const std::string slower = run_with({"blur", "fresh"}, 1.5);
  const Captured result = expect_run(compare(slower), 1, {"blur is", "above 20%"});
  CHECK(std::regex_search(
      squeezed(result.out),
      std::regex("slower\n.*\n blur .* \\+[45].% \\+-[0-9]+%\nappeared\n.*\n fresh "
                 ".*\nwent away\n.*\n old ")));
  expect_run(compare(slower, "80"), 0, {"slower"});
  expect_run({kClpulse, "compare", base, slower}, 0, {"slower"});
  expect_run(compare(run_with({"blur", "old"}, 0.5)), 0, {"faster"});
  expect_run(compare(slower, "much"), 2, {"'much' is not a percentage"});
  expect_run(compare(save("none.csv", std::string(report::kCommandHeader))), 2,
             {"no timed command"});
  expect_run(compare(folder / "missing.csv"), 2, {"missing.csv: No such file"});
}

TEST_CASE("an unknown subcommand is called that, with the nearest") {
  expect_run({kClpulse, "reprot", "a.csv"}, 2,
             {"unknown subcommand 'reprot'; the nearest is 'report'"});
  expect_run({kClpulse, "RUN", "--", "true"}, 2, {"the nearest is 'run'"});
}

#ifndef CLPULSE_SANITIZED  // They need far more address space.

TEST_CASE_METHOD(Saved, "the memory of report and compare does not grow with the rows") {
  // A million rows, each with a gap before it and a size of its own.
  const std::string rows =
      "<(head -n 1 $1; awk 'BEGIN { for (i = 1; i <= 1000000; ++i) "
      "print \"7,1,gpu,1,compute,kernel,k,\" i \",,0,0,0,\" i \"000,\" i "
      "\"500,500,complete,driver,0,0,0\" }')";
  for (const std::string& arguments : {"report " + rows, "compare $1 " + rows}) {
    expect_run({"bash", "-c", "prlimit --data=24000000 $0 " + arguments, kClpulse,
                save("release.csv", kReleaseFile)},
               0, {"500.00 ms"});
  }
}

#endif

}  // namespace clpulse::test
