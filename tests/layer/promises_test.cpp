// Every scenario, in a process of its own, through the real loader.

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <set>
#include <sstream>

#include "doctor/trial.hpp"
#include "layer/commands.hpp"

using namespace clpulse::test;
namespace doctor = clpulse::doctor;

namespace {

doctor::Trial try_scenario(const Words& prefix, const doctor::Scenario& scenario,
                           int patience = 60) {
  return doctor::run_trial(prefix + Words{kProbe}, {}, scenario, 0, std::chrono::seconds(patience));
}

using Names = std::set<std::string, std::less<>>;

Names names_in(const char* variable) {
  const char* names = std::getenv(variable);
  std::istringstream words(names != nullptr ? names : "");
  return {std::istream_iterator<std::string>(words), {}};
}

// Every scenario must pass, but those that are listed must be skipped, or must fail.
void expect_promises(const Words& prefix, const Names& skipped = {}, const Names& failing = {}) {
  for (const doctor::Scenario& scenario : doctor::kScenarios) {
    const bool fails = failing.contains(scenario.name);
    const doctor::Trial trial = try_scenario(prefix, scenario, fails ? 1 : 60);
    CAPTURE(prefix, scenario.name, trial.detail, trial.messages);
    CHECK(trial.failed() == fails);
    CHECK((trial.result == doctor::Result::not_applicable) == skipped.contains(scenario.name));
    if (fails) continue;
    CHECK(occurrences(trial.messages, "clpulse:") <= (scenario.name == "lock-across-wait" ? 1 : 0));
  }
}

void expect_bare_failure(const std::string& driver, std::string_view name) {
  const auto* scenario = std::ranges::find(doctor::kScenarios, name, &doctor::Scenario::name);
  REQUIRE(scenario != doctor::kScenarios.end());
  CAPTURE(driver, name);
  CHECK(try_scenario(simulated(driver), *scenario, 1).result == doctor::Result::fail);
}

}  // namespace

TEST_CASE("the promises hold on POCL", "[promises]") { expect_promises(layered()); }

TEST_CASE("the promises hold on simulated Beignet", "[promises]") {
  expect_promises(simulated("beignet") + layered(), {"out-of-order"});
}

#ifndef CLPULSE_SANITIZED  // There, the case with sleeping waits on an on-demand driver stands for
                           // these.
TEST_CASE("the promises hold on an on-demand driver with POCL's name", "[promises]") {
  expect_promises(simulated("on-demand") + layered());
}

TEST_CASE("the promises hold with sleeping waits on a spinning driver", "[promises]") {
  expect_promises(simulated("spin-wait") + layered({"--wait", "sleep"}));
}
#endif

TEST_CASE("the promises hold where nothing starts unflushed and timestamps are bad", "[promises]") {
  expect_promises(simulated("needs-flush") + simulated("bad-timestamps") + layered());
}

TEST_CASE("the promises hold with sleeping waits on an on-demand driver", "[promises]") {
  expect_promises(simulated("on-demand") + layered({"--wait", "sleep"}));
}

TEST_CASE("the promises hold on the models of GPU drivers", "[gpu-promises]") {
  expect_promises(simulated("intel-gpu") + layered());
  expect_promises(simulated("amd-gpu") + layered(), {"out-of-order"});
  expect_promises(simulated("mesa") + layered(), {"out-of-order"});
}

TEST_CASE("each fault of timestamps is noticed by its scenario, and repaired", "[bare]") {
  const auto [fault, name] =
      GENERATE(table<std::string, std::string>({{"impossible", "timestamps"},
                                                {"unit", "time-unit"},
                                                {"marker-clock", "marker-clock"},
                                                {"overlap", "no-overlap"},
                                                {"first-look", "stamped-in-time"},
                                                {"needs-status", "times-after-finish"}}));
  const Words driver =
      Words{"env", "CLPULSE_TIMESTAMP_FAULT=" + fault} + simulated("bad-timestamps");
  for (const doctor::Scenario& scenario : doctor::kScenarios) {
    if (scenario.promise != 9) continue;
    const doctor::Trial repaired = try_scenario(driver + layered(), scenario);
    CAPTURE(fault, scenario.name, repaired.detail);
    CHECK(repaired.result == doctor::Result::pass);
    if (scenario.name == name) CHECK(try_scenario(driver, scenario).result == doctor::Result::fail);
  }
}

// For scripts/test-drivers, which selects the driver and names what no layer can repair there.
TEST_CASE("the promises hold on the selected driver", "[.driver]") {
  expect_promises(layered(), names_in("NOT_APPLICABLE"), names_in("BEYOND_REPAIR"));
}

// These are the rows of Beignet 1.1.2's own runtime.
TEST_CASE("simulated Beignet fails the scenarios that the real one fails", "[beignet-bare]") {
  const Names failing{
      "flushed-callback",  "reverse-registration", "released-early",     "callback-chain",
      "registered-status", "timestamps",           "marker-clock",       "stamped-in-time",
      "error-codes",       "finish-elsewhere",     "unflushed-callback", "cross-queue",
      "event-order",       "own-thread",           "blocking-callback",  "slow-callback",
      "exit-in-callback",  "waits-cover",          "destructor-order",   "exit-handler"};
  for (const doctor::Scenario& scenario : doctor::kScenarios) {
    if (scenario.name == "queue-order") continue;  // It is a race on both.
    const bool fails = failing.contains(scenario.name);
    const doctor::Trial trial = try_scenario(simulated("beignet"), scenario, fails ? 1 : 60);
    CAPTURE(scenario.name, trial.detail, trial.messages);
    CHECK(trial.failed() == fails);
  }
}

TEST_CASE("the scenarios fail where the faults are, without the layer", "[bare]") {
  expect_bare_failure("needs-flush", "polled-status");
  expect_bare_failure("on-demand", "own-thread");
  expect_bare_failure("needs-flush", "unflushed-callback");
  expect_bare_failure("needs-flush", "cross-queue");
  expect_bare_failure("bad-timestamps", "timestamps");
  expect_bare_failure("pocl", "failure-status");
}
