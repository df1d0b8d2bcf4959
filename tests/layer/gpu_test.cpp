// The layer is no worse than the bare driver, on Beignet and on the models of today's GPU drivers.

#include "layer/commands.hpp"

using namespace clpulse::test;

namespace {

// A kernel that is held takes one of POCL's threads.
const Words kThreads{"POCL_MAX_PTHREAD_COUNT=4"};

void expect_bare_and_layered(const std::string& driver, const Words& program) {
  expect_silence(simulated(driver) + program, kThreads);
  expect_silence(simulated(driver) + layered() + program, kThreads);
}

}  // namespace

TEST_CASE("a callback is no later for commands that were enqueued after it", "[gpus]") {
  const auto [driver, flushes] = GENERATE(
      table<std::string, std::string>({{"intel-gpu", "0"}, {"amd-gpu", "0"}, {"mesa", "1"}}));
  expect_bare_and_layered(driver, subject("callback-before-later-work", {flushes}));
}

TEST_CASE("nor on a driver that batches as AMD's does and is not in the table", "[gpus]") {
  expect_silence(simulated("amd-gpu") + strictly() + subject("callback-before-later-work", {"0"}),
                 kThreads + Words{"STRICT_PLATFORM_NAME=Unknown"});
}

TEST_CASE("nor for a launch that a report has no record of", "[gpus]") {
  const ScratchFolder folder;
  expect_silence(simulated(GENERATE("intel-gpu", "amd-gpu", "mesa")) +
                     layered({"--csv", folder / "rows.csv"}) +
                     subject("callback-before-repeated-launch"),
                 kThreads);
}

TEST_CASE("a query that blocks delays no other queue's callbacks", "[gpus]") {
  expect_bare_and_layered("mesa", subject("callback-beside-blocked-query"));
}

TEST_CASE("a queue's last release waits where the driver's does", "[gpus]") {
  expect_bare_and_layered(GENERATE("intel-gpu", "amd-gpu"), subject("last-release-waits"));
}

TEST_CASE("a sleeping wait does not start the driver's spinning thread", "[gpus]") {
  expect_silence(simulated("intel-gpu") + subject("spinning-thread", {"1"}), kThreads);
  expect_silence(
      simulated("intel-gpu") + layered({"--wait", "sleep"}) + subject("spinning-thread", {"0"}),
      kThreads);
}

TEST_CASE("on Beignet a blocking transfer stalls no other thread", "[gpus]") {
  expect_silence(simulated("beignet") + layered() + subject("beside-a-blocking-transfer"),
                 kThreads);
}

TEST_CASE("on Beignet a blocking write returns after earlier commands' callbacks", "[gpus]") {
  expect_silence(simulated("beignet") + layered() + subject("blocking-write-after-callback"),
                 kThreads);
}

TEST_CASE("on Beignet transfers and markers get true times", "[gpus]") {
  expect_run(simulated("beignet") + subject("times-of-transfers-and-markers"), 1, {}, kThreads);
  expect_silence(simulated("beignet") + layered() + subject("times-of-transfers-and-markers"),
                 kThreads);
}
