// The reports' files: their names, and what happens when things go wrong.
#include <csignal>

#include "reading.hpp"

namespace clpulse::test {
namespace {

// Each file's name, with process ids as "PID", and its number of writes.
Words writes_by_file(const ScratchFolder& folder) {
  Words found;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    const Rows rows = read_csv(entry.path());
    std::string name = entry.path().filename();
    const std::string process = rows.at(0).at("process");
    if (contains(name, process)) name.replace(name.find(process), process.size(), "PID");
    found.push_back(name + " " + std::to_string(where(rows, {{"kind", "write_buffer"}}).size()));
  }
  std::ranges::sort(found);
  return found;
}

// In `script`, $0 is the subject and $1 the folder.
Words shell(const std::string& script, const ScratchFolder& folder) {
  return {"sh", "-c", script, kSubject, folder.path()};
}

}  // namespace

TEST_CASE_METHOD(Reported, "an old file is replaced, and later processes add their id") {
  write_file(csv, std::string(100'000, 'x'));
  succeed(Words{kClpulse, "run", "--csv", csv, "--"} + shell("$0 writes 1; $0 writes 2", folder));
  CHECK(writes_by_file(folder) == Words{"rows.PID.csv 2", "rows.csv 1"});
  succeed({kClpulse, "run", "--csv", csv, "--", kSubject, "writes", "3"});
  CHECK(writes_by_file(folder) == Words{"rows.PID.csv 2", "rows.csv 3"});
}

TEST_CASE_METHOD(Reported, "ranks with a command each do not overwrite each other") {
  // The outer shell becomes the second rank, which so began before the first wrote.
  const std::string rank = kClpulse + " run --csv $1/rows.csv -- ";
  succeed(shell(rank + "sh -c \"sleep 0.1; " + "env -u CLPULSE_REPORT_FILE " + rank +
                    "$0 writes 1; exec $0 writes 2\"",
                folder));
  CHECK(writes_by_file(folder) == Words{"rows.PID.csv 2", "rows.csv 1"});
}

TEST_CASE_METHOD(Reported, "names expand in each process, whatever its directory") {
  succeed(shell("cd $1; " + kClpulse +
                    " run --csv 'r%q{RANK}-%p.csv' -- sh -c "
                    "\"cd /; RANK=a $0 writes 1 & RANK=b $0 writes 2; wait\"",
                folder));
  CHECK(writes_by_file(folder) == Words{"ra-PID.csv 1", "rb-PID.csv 2"});
}

TEST_CASE_METHOD(Reported, "a path that cannot be written is refused before the program starts") {
  const std::string option = GENERATE("--csv", "--trace", "--summary-csv");
  for (const std::string& path : Words{folder / "missing/x", folder / "missing/%p", folder.path(),
                                       "/proc/x.csv", folder / "%z"}) {
    const Captured result = run({kClpulse, "run", option, path, "--", "echo", "started"});
    INFO(result.err);
    CHECK(result.status != 0);
    CHECK(result.out.empty());
    CHECK((contains(result.err, option) && contains(result.err, path)));
  }
  CHECK(run({kClpulse, "run", "--csv", csv, "--trace", csv, "--", "true"}).status != 0);
  CHECK(std::filesystem::is_empty(folder.path()));
}

TEST_CASE_METHOD(Reported, "the variables work without the command, and a bad one only warns") {
  const Captured result =
      succeed({kSubject, "writes", "2"},
              {"OPENCL_LAYERS=" + kLayer, "CLPULSE_SUMMARY=1", "CLPULSE_CSV=" + csv,
               "CLPULSE_TRACE=%z", "CLPULSE_SUMMARY_CSV=" + folder / "missing/x"});
  CHECK(writes_by_file(folder) == Words{"rows.csv 2"});
  CHECK(contains(result.err, "ignoring CLPULSE_TRACE"));
  CHECK(contains(result.err, "missing/x': No such file"));
  CHECK(contains(result.err, "write_buffer"));
}

TEST_CASE_METHOD(Reported,
                 "when a file can grow no more, there is one warning and it stays whole") {
  const Captured result =
      succeed(Words{"prlimit", "--fsize=100000"} + with_reports({kSubject, "writes", "3000"}));
  CHECK(occurrences(result.err, "cannot write") == 1);
  CHECK_FALSE(read_csv(csv).empty());
  CHECK_NOTHROW(events());
  only(read_csv(summary_csv), {{"kind", "write_buffer"}, {"count", "3000"}});
}

TEST_CASE("a full disk gives one warning") {
  const Captured result = succeed({kClpulse, "run", "--csv", "/dev/full", "--trace", "/dev/full",
                                   "--", kSubject, "writes", "9"});
  CHECK(occurrences(result.err, "clpulse:") == 1);
  CHECK(contains(result.err, "No space left"));
}

TEST_CASE_METHOD(Reported, "a pipe with no reader, or a name that expands to nothing, only warns") {
  succeed({"mkfifo", csv});
  expect_run(layered({"--csv", csv, "--trace", folder / "%q{CLPULSE_UNSET}"}) +
                 Words{kSubject, "writes", "1"},
             0, {"nothing is reading", "%q{CLPULSE_UNSET}' gives no file name"});
}

TEST_CASE("a report can go to standard output") {
  const Captured result =
      succeed({kClpulse, "run", "--trace", "/dev/stdout", "--", kSubject, "writes", "3"});
  CHECK(named(parse_trace(result.out), "X", "write_buffer").size() == 3);
}

TEST_CASE_METHOD(Reported, "reports are written as the program runs, and outlive kill -9") {
  CHECK(run(with_reports({kSubject, "die-when-written", summary_csv})).status == 128 + SIGKILL);
  CHECK(read_csv(csv).size() == 51);
  CHECK(named(events(), "X", "write_buffer").size() == 50);
  only(read_csv(summary_csv), {{"kind", "write_buffer"}, {"count", "50"}});
}

#ifndef CLPULSE_SANITIZED  // They keep freed memory, and allow no thread after a fork.

TEST_CASE_METHOD(Reported, "memory stays flat at ten times the commands") {
  const Captured result = succeed(with_reports({kSubject, "tenfold", "40000"}));
  only(read_csv(summary_csv), {{"kind", "write_buffer"}, {"count", "400000"}});
  // A leak of 24 bytes a command would exceed this.
  CHECK(printed(result, "peak_kib_after") - printed(result, "peak_kib_before") < 8192);
}

TEST_CASE_METHOD(Reported, "a forked child never writes its parent's reports") {
  const Captured result =
      succeed({kClpulse, "run", "--summary", "--csv", csv, "--", kSubject, "fork"});
  CHECK(writes_by_file(folder) == Words{"rows.PID.csv 0", "rows.csv 2"});
  CHECK(occurrences(result.err, "summary of") == 2);
}

#endif

}  // namespace clpulse::test
