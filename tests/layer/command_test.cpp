// run, simulate and doctor as commands.

#include <csignal>

#include "layer/commands.hpp"

using namespace clpulse::test;

namespace {

const Words kOldLoader{"LD_LIBRARY_PATH=" CLPULSE_BUILD_DIR "/tests/old-loader"};

Words shell(const std::string& script) { return {"sh", "-c", script}; }

void expect_of_caller(const std::string& name, const Words& launcher) {
  expect_run(Words{CLPULSE_PYTHON, CLPULSE_SOURCE_DIR "/tests/support/caller.py", name} + launcher,
             0);
}

const std::vector<Words> kLaunchers{layered(), layered({"--check"}),
                                    layered() + simulated("stuck") + layered()};

}  // namespace

TEST_CASE("every subcommand has help and a version", "[command]") {
  const Words command =
      Words{kClpulse} + GENERATE(Words{}, Words{"run"}, Words{"simulate"}, Words{"doctor"});
  expect_run(command + Words{"--help"}, 0, {"--version"});
  expect_run(command + Words{"--version"}, 0, {"clpulse 0."});
}

TEST_CASE("a bad command line names the bad value", "[command]") {
  expect_run(layered({"--wait", "nap"}) + Words{"true"}, 2, {"clpulse: --wait", "nap"});
  expect_run(layered({"--hang-after", GENERATE("0", "-1", "nan", "1e99", "2s")}) + Words{"true"}, 2,
             {"not a positive number"});
  expect_run(simulated("fermi") + Words{"true"}, 2, {"fermi", "beignet"});
  expect_run({kClpulse, "run"}, 2, {"A command to run is required"});
  expect_run({kClpulse}, 2, {"subcommand"});
  expect_run(layered({"--csv", "--summary"}) + Words{"true"}, 2, {"'--summary' is not taken"});
  expect_run(layered({"--csv", "a", "--trace", "./a"}) + Words{"true"}, 2, {"another report's"});
  expect_run({kClpulse, "cache", "lst"}, 2, {"lst", "list"});
  expect_run({kClpulse, "cache", "list", "--", "surplus"}, 2, {"surplus"});
  expect_run({kClpulse, "doctor", "pocl"}, 2, {"pocl"});
}

TEST_CASE("the command begins at the first word that is not ours", "[command]") {
  const Words ours =
      GENERATE(Words{"run"}, Words{"run", "--summary"}, Words{"run", "--wait", "sleep"},
               Words{"run", "--wait=sleep", "--summary"}, Words{"simulate", "stuck"},
               Words{"simulate", "stuck", kClpulse, "run"});
  const Words program{"printf", "<%s>", "--summary", "-x", "--", "--help", "run"};
  CHECK(expect_run(Words{kClpulse} + ours + GENERATE(Words{}, Words{"--"}) + program, 0).out ==
        "<--summary><-x><--><--help><run>");
}

TEST_CASE("options before a command without -- are still ours", "[command]") {
  expect_run(Words{kClpulse, "run", "--wait", "sleep"} + shell("echo $CLPULSE_WAIT"), 0, {"sleep"});
  CHECK(expect_run({kClpulse, "run", "--sumary", "echo", "started"}, 2, {"--sumary"}).out.empty());
  expect_run({kClpulse, "simulate", "stuck", "-x", "true"}, 2, {"-x"});
  expect_run({kClpulse, "simulate", "true"}, 2, {"true", "beignet"});
  expect_run({kClpulse, "run", "--wait", "true"}, 2, {"--wait"});
  expect_run({kClpulse, "run", "--csv", "--", "true"}, 2, {"--csv"});
  expect_run({kClpulse, "run", "--", "--summary"}, 127, {"cannot run '--summary'"});
}

TEST_CASE("arguments, streams, status and signals pass through", "[command]") {
  const Words prefix = GENERATE(layered(), simulated("stuck"));
  CHECK(expect_run(prefix + Words{"printf", "<%s>", "--help", "[a,b]", "", "--", "a b"}, 0).out ==
        "<--help><[a,b]><><--><a b>");
  expect_run(shell("echo in | \"$@\"") + Words{"sh"} + prefix + shell("cat; echo err >&2; exit 7"),
             7, {"in\n", "err\n"});
  expect_run(prefix + shell("kill -USR1 $$"), 128 + SIGUSR1);
  expect_run(prefix + Words{"no-such-program"}, 127,
             {"clpulse: cannot run 'no-such-program': command not found"});
  expect_run(prefix + Words{CLPULSE_SOURCE_DIR "/README.md"}, 126, {"Permission denied"});
}

TEST_CASE("a signal sent to the supervisor reaches the program", "[command]") {
  expect_run(
      layered({"--check"}) +
          shell("trap 'exit 9' TERM; /bin/sh -c \"kill $PPID\"; while :; do sleep 0.01; done"),
      9);
  expect_run(layered({"--check"}) + shell("kill -USR1 $$"), 128 + SIGUSR1);
}

TEST_CASE("the program is the process that was started", "[command]") {
  expect_of_caller("same_process", GENERATE(layered(), layered() + layered()));
  expect_of_caller("still_subreaper", layered());
}

TEST_CASE("the program inherits no child, descriptor or signal from run", "[command]") {
  const Words launcher = GENERATE(from_range(kLaunchers));
  expect_of_caller("no_children", launcher);
  expect_of_caller("inherited_state", launcher);
}

TEST_CASE("a signal to the process or to its group arrives once", "[command]") {
  expect_of_caller("signals_arrive_once", GENERATE(from_range(kLaunchers)));
}

TEST_CASE("the job stops and continues with the program", "[command]") {
  const Words launcher = GENERATE(from_range(kLaunchers));
  expect_of_caller("stopped_from_outside", launcher);
  expect_of_caller("stops_itself", launcher);
}

TEST_CASE("a stream that the program closes is closed", "[command]") {
  expect_of_caller("closed_streams", GENERATE(from_range(kLaunchers)));
}

TEST_CASE("run leaves no process and no file behind", "[command]") {
  expect_of_caller("nothing_left_behind", GENERATE(from_range(kLaunchers)));
}

TEST_CASE("as process 1 the program has no children", "[command]") {
  const Words container{"unshare", "--map-root-user", "--pid", "--fork"};
  if (kSanitized || run(container + Words{"true"}).status != 0) {
    WARN("skipped: this needs a process namespace, and a build without sanitizers");
    return;
  }
  const ScratchFolder folder;
  expect_run(container + layered() +
                 Words{CLPULSE_PYTHON, "-c", "import os; print('pid', os.getpid()); os.wait()"},
             1, {"pid 1\n", "ChildProcessError"}, {"TMPDIR=" + folder / ""});
  CHECK(std::filesystem::is_empty(folder.path()));
  expect_run(container + layered() + Words{"true"}, 0, {"the layer may not load"}, kOldLoader);
  expect_run(container + layered({"--csv", folder / "rows.csv"}) +
                 shell("test -f \"$CLPULSE_REPORT_FILE\""),
             0, {}, {"TMPDIR=" + folder / ""});
}

TEST_CASE("run says when the layer never loaded, and --check then fails", "[command]") {
  expect_run(until_stderr_closes(layered() + Words{"true"}), 0,
             {"the layer never loaded", "no OpenCL call"});
  expect_run(layered({"--check"}) + Words{"true"}, 1, {"the layer never loaded"});
  expect_of_caller("warning_reaches_every_stream", GENERATE(layered(), layered({"--check"})));
}

TEST_CASE("run gives no such warning if the layer loaded or nothing started", "[command]") {
  const Words launcher =
      GENERATE(layered(), layered() + layered(), layered({"--check"}) + layered(),
               layered({"--check"}) + Words{"env", "-u", "CLPULSE_CHECK"} + layered());
  expect_silence(until_stderr_closes(launcher + Words{kRepro, "60"}));
  const Words missing = GENERATE(layered(), layered({"--check"})) + Words{"no-such-program"};
  CHECK_FALSE(contains(expect_run(until_stderr_closes(missing), 127).err, "never loaded"));
}

TEST_CASE("run says so when it has no room for its temporary file", "[command]") {
  // The limit on file size stands for a full disk, and the pipe is not subject to it.
  expect_run(shell("trap '' XFSZ; (ulimit -f 0; \"$@\"; echo status $?) 2>&1 | cat") + Words{"sh"} +
                 layered({"--check"}) + Words{"true"},
             0, {"free space", "status 1"});
}

#ifndef CLPULSE_SANITIZED  // A sanitizer's runtime must be the first library.
TEST_CASE("a loader without layers is named, and can be bypassed", "[command]") {
  const Words program{CLPULSE_BUILD_DIR "/tests/layer_unloader"};
  expect_run(until_stderr_closes(layered() + Words{"true"}), 0,
             {"old-loader/libOpenCL.so.1 does not support layers", "--loader auto"}, kOldLoader);
  expect_silence(
      until_stderr_closes(simulated("on-demand") + layered({"--loader", "auto"}) + program),
      kOldLoader);
  expect_run(layered({"--loader", "/nowhere"}) + program, 2, {"'/nowhere' is not a file"});
  expect_run(layered({"--loader", kRepro}) + program, 2, {"is not an OpenCL loader"});
  expect_run(layered() + Words{"true"}, 0, {"ignoring CLPULSE_LOADER: 'x'"}, {"CLPULSE_LOADER=x"});
}
#endif

TEST_CASE("the doctor shows what the layer cures", "[command]") {
  const Words doctor =
      simulated("beignet") + Words{kClpulse,      "doctor",      "--device",
                                   "hd graphics", "--scenario",  "registered-status",
                                   "own-thread",  "out-of-order"};
  const auto table = expect_run(
      doctor, 0,
      {"(supports layers)", "[3/3]", "Every promise holds",
       "registered-status: a callback got another state than its own; use `clpulse run`"});
  CHECK(table.out.find("The specification") < table.out.find("registered-status"));
  CHECK(table.out.find("Stronger promises") < table.out.find("own-thread"));
  CHECK(occurrences(table.out, "FAIL   pass") == 2);
  CHECK(occurrences(table.out, "skip   skip") == 1);

  const ScratchFolder folder;
  write_file(folder / "report.json", expect_run(doctor + Words{"--json"}, 0).out);
  write_file(folder / "read.cmake", R"(file(READ ${CMAKE_CURRENT_LIST_DIR}/report.json report)
    string(JSON ok GET "${report}" ok)
    string(JSON bare GET "${report}" devices 0 scenarios 0 bare result)
    string(JSON layered GET "${report}" devices 0 scenarios 0 clpulse result)
    message("${ok} ${bare} ${layered}"))");
  expect_run({"cmake", "-P", folder / "read.cmake"}, 0, {"ON fail pass"});
}

TEST_CASE("the doctor fails when the layer does not keep a promise", "[command]") {
  expect_run({kClpulse, "doctor", "--scenario", "own-thread"}, 1,
             {"FAIL   FAIL", "Some promises fail"}, {"CLPULSE_CALLBACKS=driver"});
}

TEST_CASE("with no device the doctor says what to do", "[command]") {
  const ScratchFolder no_drivers;
  expect_run({kClpulse, "doctor"}, 3, {"apt install pocl-opencl-icd"},
             {"OCL_ICD_VENDORS=" + no_drivers / ""});
  expect_run({kClpulse, "doctor", "--device", "abacus"}, 3, {"no device's name contains 'abacus'"});
}
