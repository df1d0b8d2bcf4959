// What `clpulse check` finds, and what it leaves alone.

#include <set>

#include "check/commands.hpp"

using namespace clpulse::test;

namespace {

const Words kFaultyDriver{"OPENCL_LAYERS=" CLPULSE_BUILD_DIR "/tests/libcheck_faulty_driver.so"};

void expect_findings(const Words& command, const std::string& kind, std::size_t count,
                     const Words& said, const Words& environment = {}) {
  const std::string all = expect_run(command, 1, said, environment).err;
  CAPTURE(command, all);
  CHECK(occurrences(all, "clpulse: " + kind + ": ") == count);
  CHECK(contains(all, "clpulse check: " + std::to_string(count) + " finding"));
}

void expect_none(const Words& command) {
  const std::string all = expect_run(command, 0).err;
  CAPTURE(command, all);
  CHECK(all.starts_with("clpulse check: no findings"));
}

}  // namespace

TEST_CASE("commands with no order between them race, whatever the timing", "[memory]") {
  const auto [program, said] = GENERATE(table<std::string, Words>({
      {"upload-kernel",
       {"write_buffer on queue 1 and kernel 'add' on queue 2", "argument 0 'from'"}},
      {"upload-download", {"bytes 12 to 19 of buffer"}},
      {"kernel-download",
       {"(5 times)", "writes it, as argument 1 'to'", "read_buffer on queue 2 reads it"}},
      {"kernel-kernel", {"kernel 'number' on queue 1 and kernel 'add' on queue 2"}},
      {"same-part", {"bytes 76 to 76 of"}},
      {"const-cast", {"kernel 'cast' on queue 1 writes it"}},
      {"same-values", {"is expected to write it"}},
      {"late-in-a-run", {"kernel 'bump'"}},
      {"next-upload", {"kernel 'add' on queue 2 and write_buffer on queue 1"}},
      {"wrong-event",
       {"fix: put the event of kernel 'add' on queue 1 in the wait list of read_buffer"}},
      {"marker-for-barrier", {"or a barrier between them"}},
      {"sub-buffers", {"bytes 2048 to 2051 of"}},
      {"rectangles", {"bytes 28 to 31 of"}},
      {"images", {"bytes 28 to 31 of image 1"}},
      {"one-destination", {"use host memory"}},
      {"user-event-too-soon", {"read_buffer on queue 2 and write_buffer on queue 1"}},
      {"svm", {"SVM allocation 1"}},
  }));
  expect_findings(checked({program}), "race", 1, said);
}

TEST_CASE("a source that changes is found although the copy was over", "[memory]") {
  expect_findings(checked({"source-changed"}), "host-memory", 1,
                  {"write_buffer on queue 1 was changed"});
}

TEST_CASE("a command must not conflict with a map", "[memory]") {
  expect_findings(checked({"kernel-while-mapped"}), "mapping", 1, {"mapped for writing"});
  expect_findings(checked({"written-while-mapped"}), "mapping", 1, {"mapped for reading"});
  expect_findings(checked({"unmap-not-awaited"}), "mapping", 1,
                  {"unmap_mem_object on queue 1 and"});
}

TEST_CASE("what is released or freed cannot be used, and the driver never sees that", "[memory]") {
  expect_findings(checked({"released-event"}), "lifetime", 3,
                  {"clWaitForEvents was given an event"});
  expect_findings(checked({"released-objects"}), "lifetime", 4,
                  {"clFinish was given a queue", "argument 0 'data'"});
  expect_findings(checked({"svm-freed"}), "lifetime", 1,
                  {"clSVMFree frees SVM allocation 1 before"});
}

TEST_CASE("correct programs that come close to those are left alone", "[memory]") {
  const Words programs{"ok-pipeline",
                       "ok-shared-input",
                       "ok-in-place-and-then-shared",
                       "ok-halves",
                       "ok-interleaved",
                       "ok-fields",
                       "ok-host-memory-gone",
                       "ok-linked",
                       "ok-border",
                       "ok-atomics",
                       "ok-sub-buffers",
                       "ok-rectangles",
                       "ok-images",
                       "ok-third-queue",
                       "ok-barrier",
                       "ok-thread",
                       "ok-callback",
                       "ok-poll",
                       "ok-user-event",
                       "ok-reused-handles",
                       "ok-through-the-host",
                       "ok-maps",
                       "ok-kept-alive",
                       "ok-cancelled",
                       "ok-but-not-strictly"};
  expect_none(checked(programs));
}

TEST_CASE("observing a kernel that waits for the host does not hang it", "[time]") {
  expect_none(checked({"ok-kernel-waits-for-host"}));
}

TEST_CASE("--strict adds what is only possible, all leaks, and errors", "[memory]") {
  expect_run(checked({"ok-but-not-strictly"}, {"--strict"}), 1,
             {"may use the same bytes of buffer", "leak: 1 memory object from clCreateBuffer",
              "failure: clCreateBuffer returned CL_INVALID_BUFFER_SIZE"});
}

TEST_CASE("waiting for unflushed work is found although a flush follows", "[time]") {
  expect_findings(checked({"polls-unflushed"}), "flush", 1,
                  {"a poll waited on copy_buffer in queue 1"});
  expect_findings(checked({"naps-for-callback"}), "flush", 1,
                  {"a callback waited on copy_buffer in queue 1"});
}

TEST_CASE("a program that is slow to flush is not blamed", "[time]") {
  expect_none(checked(
      {GENERATE("ok-slow-to-flush", "ok-polls-now-and-then", "ok-flushed-by-a-slow-thread")}));
}

TEST_CASE("a failure is named", "[time]") {
  expect_findings(checked({"device-fails"}), "failure", 1,
                  {"kernel 'doomed' on queue 1 failed with CL_OUT_OF_RESOURCES (-5)"},
                  kFaultyDriver);
  expect_run(
      checked({"polls-failed"}, {"--hang-after", "0.3", "--only", "failure", "--skip", "race"}), 1,
      {"failure: the program keeps polling read_buffer on queue 1"});
}

TEST_CASE("a hang is a lack of progress, in any call", "[time]") {
  expect_none(checked({"ok-backlog"}, {"--hang-after", "2"}));
  expect_findings(checked({"waits-for-user-event"}, {"--hang-after", "1"}), "hang", 1,
                  {"clWaitForEvents has not returned", "cause: a user event that was never set"});
  expect_findings(checked({"build-sticks"}, {"--hang-after", "1"}), "hang", 1,
                  {"clBuildProgram has not returned"}, kFaultyDriver);
}

TEST_CASE("reorder moves transfers to the last moment, and still runs what is flushed", "[time]") {
  const auto outcome = expect_run(
      simulated("reorder") + Words{kCheckSubject, "print-late-transfers", "ok-runs-unasked"}, 0);
  CHECK(outcome.out == "0 8");
}

TEST_CASE("reorder prints a seed that repeats its order", "[memory]") {
  const auto first = expect_run(simulated("reorder") + Words{kCheckSubject, "print-order"}, 0);
  const std::size_t digits = first.err.find("--seed ") + 7;
  const auto order_for = [](const std::string& seed) {
    return expect_run(
               {kClpulse, "simulate", "reorder", "--seed", seed, kCheckSubject, "print-order"}, 0)
        .out;
  };
  CHECK(std::set(first.out.begin(), first.out.end()).size() == 12);
  CHECK(order_for(first.err.substr(digits, first.err.find('\n') - digits)) == first.out);
  CHECK(order_for("1") != order_for("2"));
  expect_run({kClpulse, "simulate", "reorder", "--seed", "-1", "true"}, 2, {"not a whole number"});
  expect_run({kClpulse, "simulate", "mesa", "--seed", "1", "true"}, 2, {"only reorder"});
}
