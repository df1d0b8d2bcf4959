// Correct programs that a layer could harm.

#include <cstdlib>

#include "layer/commands.hpp"

using namespace clpulse::test;

namespace {

void expect_success_out_of_order(const Words& command) {
  const auto outcome = run(command);
  CAPTURE(command, outcome.out, outcome.err);
  const char* skipped = std::getenv("NOT_APPLICABLE");
  CHECK(outcome.status == (skipped != nullptr && contains(skipped, "out-of-order") ? 77 : 0));
}

}  // namespace

TEST_CASE("each extension call keeps its arguments, and has the promises", "[harm]") {
  expect_silence(simulated("needs-flush") + strictly({"--wait", "sleep"}) +
                 subject("extension-calls"));
}

TEST_CASE("an unknown extension's event never takes another's place", "[harm]") {
  expect_silence(strictly() + subject("unknown-extension"));
}

TEST_CASE("no queue is used after the program has released it", "[harm]") {
  const Words options = GENERATE(Words{}, Words{"--wait", "sleep"}, Words{"--check"});
  expect_silence(strictly(options) + subject("events-outlive-queues"));
}

TEST_CASE("a callback may release an event of a blocking call's wait list", "[harm]") {
  const Words options = GENERATE(Words{}, Words{"--wait", "sleep"}, Words{"--hang-after", "100"});
  expect_silence(strictly(options) + subject("wait-list-released-during-a-read"));
}

TEST_CASE("a clFinish that reports a failure still waits for callbacks", "[harm]") {
  expect_silence(strictly() + subject("finish-that-reports-a-failure"));
}

TEST_CASE("an event's reference count is the program's own", "[harm]") {
  expect_silence(layered(GENERATE(Words{}, Words{"--check"})) + subject("reference-counts"));
}

TEST_CASE("two kinds of device in one driver get one set of workarounds", "[harm]") {
  expect_silence(layered() + subject("beside-a-serialized-device"), {"POCL_DEVICES=basic pthread"});
}

TEST_CASE("barriers order commands across queues", "[harm][driver]") {
  expect_success_out_of_order(layered() + subject("barriers-across-queues"));
}

TEST_CASE("an out-of-order queue may be released before it is finished", "[harm][driver]") {
  expect_success_out_of_order(layered({"--callbacks", "driver"}) +
                              subject("out-of-order-queue-released-early"));
  expect_success_out_of_order(layered() + subject("exits-with-a-released-queue-blocked"));
}

TEST_CASE("keeping released queues harms no program", "[.intel]") {
  const Words options = GENERATE(Words{}, Words{"--wait", "sleep"});
  const std::string name = GENERATE("out-of-order-queue-fails-after-release",
                                    "context-goes-beside-a-wait", "waits-outlive-workers");
  expect_silence(layered(options) + subject(name));
}

TEST_CASE("released queues are kept for a while on Intel's CPU runtime", "[harm]") {
  const std::string name =
      GENERATE("released-queues-are-kept-for-a-while", "context-goes-beside-a-wait");
  expect_silence(strictly() + subject(name), {"STRICT_PLATFORM_NAME=Intel(R) OpenCL"});
}

TEST_CASE("a queue's release flushes it, whatever was waited for", "[harm][driver]") {
  expect_silence(layered() + subject("release-flushes-after-a-wait"));
}

TEST_CASE("the callback of a failed link may use its program", "[harm]") {
  expect_silence(layered() + subject("callback-of-a-failed-link"),
                 {"POCL_DEVICES=basic", "MALLOC_PERTURB_=90"});
}

TEST_CASE("a context of a bad platform is refused", "[harm]") {
  expect_silence(layered() + subject("contexts-of-bad-handles"));
}

TEST_CASE("a forked child can release a command buffer", "[harm]") {
  expect_silence(layered() + subject("command-buffer-in-a-child"));
}

TEST_CASE("clFinish returns while another thread enqueues", "[harm][driver]") {
  expect_silence(layered() + subject("finish-beside-enqueues"));
}

TEST_CASE("a command that fails after its queue's release leaks nothing", "[harm]") {
  expect_silence(layered() + subject("failure-after-queue-release"));
}

TEST_CASE("user events and destructors ask nothing about unrelated work", "[harm]") {
  expect_silence(strictly() + subject("unrelated-work"));
}

TEST_CASE("one slow callback changes no later wait", "[harm]") {
  CHECK(occurrences(expect_run(layered() + subject("after-a-slow-callback"), 0).err, "\n") <= 1);
}

TEST_CASE("a callback has its registering thread's signal mask", "[harm]") {
  expect_silence(layered() + subject("signal-masks"));
}

#ifndef CLPULSE_SANITIZED  // The sanitizers have threads and limits of their own.
TEST_CASE("a callback has an ordinary stack", "[harm]") {
  expect_silence(Words{"sh", "-c", R"(ulimit -s 1024; exec "$@")", "sh"} + layered() +
                 subject("callback-stack"));
}

TEST_CASE("PoCL-Remote is called below gaps in the stack", "[harm]") {
  const std::string name =
      GENERATE("calls-lie-below-changing-gaps", "gaps-spare-small-stacks",
               "gaps-spare-frames-below-a-fiber", "destructors-lie-below-gaps");
  expect_silence(
      Words{"sh", "-c", R"(ulimit -s 8192; exec "$@")", "sh"} + strictly() + subject(name),
      {"STRICT_DEVICE_VERSION=OpenCL 3.0 HSTR: pocl-remote: cpu"});
}

TEST_CASE("pthread_exit from main ends the process", "[harm]") {
  const auto [driver, options, pending] = GENERATE(table<std::string, Words, std::string>(
      {{"pocl", {}, "0"},
       {"beignet", {}, "1"},
       {"pocl", {"--hang-after", "100", "--summary"}, "1"}}));
  expect_run(simulated(driver) + layered(options) + subject("main-thread-exits", {pending}), 0,
             {"ended"}, {"POCL_DEVICES=basic"});
}

TEST_CASE("a thread can be cancelled in each wait", "[harm]") {
  expect_silence(simulated(GENERATE("pocl", "beignet")) + layered({"--wait", "sleep"}) +
                 subject("cancelled-in-each-wait"));
}

TEST_CASE("a program built with ThreadSanitizer gets no report from the layer", "[harm]") {
  const std::string driver = GENERATE("pocl", "beignet");
  const Words options = GENERATE(Words{}, Words{"--check", "--csv", "/dev/null"});
  // Before GCC 13 it cannot run with the address randomization of newer kernels.
  const Words fixed = run({"setarch", "-R", "true"}).status == 0 ? Words{"setarch", "-R"} : Words{};
  expect_silence(simulated(driver) + layered(options) + fixed +
                     Words{kSubject + "_tsan", "plain-data-across-threads"},
                 {"POCL_DEVICES=basic"});
}
#endif
