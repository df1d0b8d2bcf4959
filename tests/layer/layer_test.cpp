#include <csignal>

#include "layer/commands.hpp"

using namespace clpulse::test;

namespace {

constexpr int kAborted = 128 + SIGABRT;
// For subjects that hold a callback blocked until they have seen what waits behind it.
const Words kPatientWaits{"CLPULSE_CALLBACK_WAIT=60"};

}  // namespace

TEST_CASE("the reproducer hangs on a lazy driver, and finishes under the layer", "[layer]") {
  const std::string driver = GENERATE("beignet", "on-demand");
  expect_run(simulated(driver) + Words{kRepro, "0.5"}, 1, {"HANG"});
  expect_run(simulated(driver) + layered() + Words{kRepro, "60"}, 0,
             {"hello from the device", "OK"});
  expect_run(layered() + simulated(driver) + Words{kRepro, "60"}, 0, {"OK"});
}

#ifndef CLPULSE_SANITIZED
TEST_CASE("a PyOpenCL program hangs on simulated Beignet, and finishes under the layer",
          "[layer]") {
  const ScratchFolder home;
  const Words python{"env", "XDG_CACHE_HOME=" + home.path().string(), CLPULSE_PYTHON,
                     CLPULSE_SOURCE_DIR "/repro/reproducer.py"};
  expect_run(simulated("beignet") + python + Words{"0.5"}, 1, {"HANG"});
  expect_run(simulated("beignet") + layered() + python + Words{"60"}, 0, {"OK"});
}

TEST_CASE("the layer exports the loader's entry points, and needs only the C library", "[layer]") {
  const auto symbols = run({"nm", "--dynamic", "--defined-only", "--format=just-symbols", kLayer});
  CHECK(symbols.out ==
        "clDeinitLayer\nclGetLayerInfo\nclInitLayer\nclInitLayerWithProperties\nclpulseRanges1\n");
  const std::string needs = run({"readelf", "--dynamic", kLayer}).out;
  CHECK(occurrences(needs, "(NEEDED)") == occurrences(needs, "[libc.so") +
                                              occurrences(needs, "[libm.so") +
                                              occurrences(needs, "[ld-linux"));
  CHECK(contains(needs, "NODELETE"));
}

TEST_CASE("registration fails cleanly when threads or memory run out", "[layer]") {
  expect_silence(layered() + subject("out-of-resources"), {"MALLOC_ARENA_MAX=1"});
}

TEST_CASE("a callback may end its thread", "[layer]") {
  expect_silence(layered() + subject("callback-ends-its-thread"));
}

TEST_CASE("closing the loader with work pending is clean", "[layer]") {
  expect_silence(simulated(GENERATE("pocl", "on-demand")) + layered() +
                 Words{CLPULSE_BUILD_DIR "/tests/layer_unloader"});
}
#endif

TEST_CASE("the layer is a good guest", "[layer]") {
  const std::string name = GENERATE("threads-on-demand", "waits-at-exit", "timestamps-unchanged",
                                    "everything-is-released", "drain-is-exact");
  expect_silence(layered() + subject(name));
}

TEST_CASE("destructor callbacks follow due callbacks, and hold nothing up", "[layer]") {
  const std::string name = GENERATE("after-a-backlog", "from-a-callback", "from-an-early-callback",
                                    "beside-a-blocked-callback", "during-a-failure");
  expect_silence(layered() + subject(name), kPatientWaits);
}

TEST_CASE("postponed destructor callbacks are neither starved nor lost at exit", "[layer]") {
  expect_silence(layered() + subject(GENERATE("postponed-at-exit", "not-behind-newer-callbacks")),
                 kPatientWaits + Words{"POCL_MAX_PTHREAD_COUNT=1"});
}

TEST_CASE("a destructor callback waits for a callback only so long", "[layer]") {
  const Words brief{"CLPULSE_CALLBACK_WAIT=0.2"};
  expect_silence(layered() + subject("past-a-slow-callback"), brief);
  const auto outcome = expect_run(layered() + subject("awaited-by-its-callback"), 0, {}, brief);
  CHECK(occurrences(outcome.err, "ahead of its turn") == 1);
}

TEST_CASE("a serialized driver's destructor and build callbacks run on the caller's thread",
          "[layer]") {
  expect_silence(simulated("beignet") + layered() + subject("on-the-callers-thread"));
}

TEST_CASE("an exit handler can wait for callbacks that were pending", "[layer]") {
  expect_silence(layered() + subject("counts-at-exit", {"3000"}));
  expect_silence(simulated("beignet") + layered() + subject("counts-at-exit", {"10"}));
  expect_silence(simulated("on-demand") + layered() + subject("exits-from-a-callback"));
}

TEST_CASE("watching for hangs changes no timestamp, and keeps no reference", "[layer]") {
  expect_silence(layered({"--hang-after", "300"}) +
                 subject(GENERATE("timestamps-unchanged", "everything-is-released")));
}

TEST_CASE("callbacks that go on for ever hold no wait", "[layer]") {
  expect_silence(layered({"--wait", "sleep"}) + subject("endless-callbacks"));
}

TEST_CASE("threads grow with blocked callbacks up to the limit, and go again", "[layer]") {
  expect_silence(layered({"--wait", "sleep"}) + subject("many-blocked-callbacks"));
}

TEST_CASE("an exception from a callback is reported, and terminates", "[layer]") {
  expect_run(layered() + subject("throwing-callback"), kAborted,
             {"clpulse: an exception escaped", "out of cheese", "the program's terminate handler"});
}

TEST_CASE("a wait gives up once, with one warning, and can be turned off", "[layer]") {
  const Words command = layered() + Words{kProbe, "lock-across-wait", "0", "60"};
  CHECK(occurrences(expect_run(command, 0, {}, {"CLPULSE_CALLBACK_WAIT=0.1"}).err, "gave up") == 1);
  expect_silence(command, {"CLPULSE_CALLBACK_WAIT=0"});
}

TEST_CASE("child processes keep the layer, although the loader cuts the variable", "[layer]") {
  expect_run(simulated("beignet") + layered() + subject("child-environment"), 0,
             {"libclpulse_simulate.so:" + kLayer});
}

TEST_CASE("--callbacks driver leaves delivery to the driver, and still drives it", "[layer]") {
  const std::string driver = GENERATE("on-demand", "needs-flush", "beignet");
  expect_silence(simulated(driver) + layered({"--callbacks", "driver"}) +
                 subject("left-to-driver"));
}

TEST_CASE("a bad variable gives one warning, and the default", "[layer]") {
  const auto outcome =
      expect_run({kRepro, "60"}, 0,
                 {"CLPULSE_WAIT='nap'", "CLPULSE_HANG_AFTER='1,5'", "CLPULSE_CALLBACK_WAIT='-1'"},
                 {"OPENCL_LAYERS=" + kLayer, "CLPULSE_WAIT=nap", "CLPULSE_HANG_AFTER=1,5",
                  "CLPULSE_CALLBACK_WAIT=-1"});
  CHECK(occurrences(outcome.err, "\n") == 3);
}

TEST_CASE("with --wait sleep no wait spins, and each gives its result", "[layer]") {
  expect_run(simulated("spin-wait") + layered() + subject("every-wait-sleeps", {"0"}), 1,
             {"clFinish spins"});
  expect_silence(simulated("spin-wait") + layered({"--wait", "sleep"}) +
                 subject("every-wait-sleeps", {"1"}));
}

TEST_CASE("simulated Beignet follows the real one's table", "[layer]") {
  expect_silence(simulated("beignet") + subject("what-advances"));
  expect_silence(simulated("beignet") + subject("overtaking"));
}

TEST_CASE("each of Beignet's hazards aborts a bare program, and none under the layer", "[layer]") {
  const auto [name, message] = GENERATE(
      table<std::string, std::string>({{"foreign-completion", "another thread completed"},
                                       {"overlapping-calls", "two threads"},
                                       {"two-user-events", "two user events"},
                                       {"event-after-queue", "after its queue was released"},
                                       {"gated-event-released", "before its user event is set"}}));
  expect_run(simulated("beignet") + subject(name, {"1000000000"}), kAborted, {message});
  expect_silence(simulated("beignet") + layered() + subject(name, {"20"}));
}

TEST_CASE("on Beignet a user event holds neither other threads nor overtaking commands",
          "[layer]") {
  expect_silence(simulated("beignet") + layered() +
                 subject(GENERATE("gate-opened-elsewhere", "overtaking")));
}

TEST_CASE("4 threads of mixed commands trip no hazard of Beignet's", "[beignet-stress]") {
  expect_silence(simulated("beignet") + layered() +
                 subject("stress", {"4", kSanitized ? "2000" : "100000", "1"}));
}

TEST_CASE("16 threads lose, double and reorder no callback", "[stress]") {
  const std::string driver = GENERATE("pocl", "on-demand");
  const std::string wait = GENERATE("driver", "sleep");
  expect_silence(simulated(driver) + layered({"--wait", wait}) +
                 subject("stress", {"16", kSanitized ? "600" : "10000", "1"}));
}

TEST_CASE("exits with work pending are clean", "[stress]") {
  const std::string driver = GENERATE("pocl", "on-demand", "beignet");
  for (int seed = 0; seed < (kSanitized ? 2 : 12); ++seed) {
    expect_silence(simulated(driver) + layered() + subject("abrupt-exit", {std::to_string(seed)}));
  }
}
