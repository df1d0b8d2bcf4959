#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <nlohmann/json.hpp>

#include "cli/examination.hpp"
#include "cli/subcommands.hpp"
#include "os/message.hpp"

namespace clpulse::cli {
namespace {

constexpr int kPromiseBroken = 1;
constexpr int kNothingExamined = 3;

const char* word_for(doctor::Result result) {
  constexpr std::array kWords{"pass", "fail", "hang", "crash", "skip"};
  return kWords.at(static_cast<std::size_t>(result));
}

void print_section(const DeviceReport& device, doctor::Basis basis, const char* title) {
  const auto cell = [](const doctor::Trial& trial) {
    std::string word = word_for(trial.result);
    if (trial.failed())
      std::ranges::transform(word, word.begin(),
                             [](char c) { return static_cast<char>(std::toupper(c)); });
    return word;
  };
  fmt::print("\n{:<25}{:>7}  {:<7}{}\n", title, "promise", "bare", "clpulse");
  for (const Finding& finding : device.findings) {
    if (finding.scenario->basis != basis) continue;
    fmt::print("  {:<23}{:>7}  {:<7}{:<9}{}\n", finding.scenario->name, finding.scenario->promise,
               cell(finding.bare), cell(finding.layered), finding.scenario->claim);
  }
}

void print_table(const Examination& examination) {
  if (!examination.loader.path.empty()) {
    fmt::print("Loader: {} ({})\n", examination.loader.path.string(),
               examination.loader.supports_layers ? "supports layers" : "does not support layers");
  }
  for (const DeviceReport& device : examination.devices) {
    fmt::print("\nDevice: {} ({}, driver {})\n", device.name, device.platform,
               device.driver_version);
    print_section(device, doctor::Basis::specification, "The specification");
    print_section(device, doctor::Basis::promise, "Stronger promises");
    const char* heading = "\nAdvice\n";
    for (const Finding& finding : device.findings) {
      if (finding.advice().empty()) continue;
      fmt::print("{}  {}: {}; {}\n", std::exchange(heading, ""), finding.scenario->name,
                 (finding.layered.failed() ? finding.layered : finding.bare).detail,
                 finding.advice());
    }
  }
  if (examination.devices.empty()) return;
  fmt::print("\n{}\n", !examination.layer_loads ? "The layer does not load. `clpulse run --loader "
                                                  "auto` puts a loader with layers in front."
                       : examination.layer_keeps_promises()
                           ? "Every promise holds under clpulse."
                           : "Some promises fail even under clpulse.");
}

void print_json(const Examination& examination) {
  using Json = nlohmann::ordered_json;
  const auto describe = [](const doctor::Trial& trial) {
    return Json{{"result", word_for(trial.result)}, {"detail", trial.detail}};
  };
  Json devices = Json::array();
  for (const DeviceReport& device : examination.devices) {
    Json scenarios = Json::array();
    for (const Finding& finding : device.findings) {
      const doctor::Scenario& scenario = *finding.scenario;
      scenarios.push_back(
          {{"name", scenario.name},
           {"promise", scenario.promise},
           {"basis", scenario.basis == doctor::Basis::specification ? "specification" : "promise"},
           {"claim", scenario.claim},
           {"bare", describe(finding.bare)},
           {"clpulse", describe(finding.layered)},
           {"advice", finding.advice()}});
    }
    devices.push_back({{"name", device.name},
                       {"platform", device.platform},
                       {"driver_version", device.driver_version},
                       {"scenarios", scenarios}});
  }
  const Json report{{"ok", examination.problem.empty() && examination.layer_keeps_promises()},
                    {"problem", examination.problem},
                    {"loader",
                     {{"path", examination.loader.path.string()},
                      {"supports_layers", examination.loader.supports_layers},
                      {"loads_clpulse", examination.layer_loads}}},
                    {"devices", devices}};
  fmt::print("{}\n", report.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace

void add_doctor(CLI::App& app, int& status) {
  struct Options {
    std::string device;
    std::vector<std::string> scenarios;
    bool json = false;
  };
  auto options = std::make_shared<Options>();
  CLI::App& doctor = *app.add_subcommand(
      "doctor", "Test each device's events, with and without clpulse, and say what is wrong");
  doctor.add_option("--device", options->device, "Only devices whose name contains this")
      ->type_name("NAME");
  std::vector<std::string> names;
  names.reserve(doctor::kScenarios.size());
  for (const doctor::Scenario& scenario : doctor::kScenarios) names.emplace_back(scenario.name);
  doctor.add_option("--scenario", options->scenarios, "Only these tests, named as in the output")
      ->type_name("NAME")
      ->check(CLI::IsMember(names).description(""));
  doctor.add_flag("--json", options->json, "Print JSON instead of the table");
  doctor.footer(
      "Exits with 0 if every test passes with clpulse, 1 if not, and 3 if there is no device.");
  doctor.callback([options, &status] {
    const Examination examination = examine(options->device, options->scenarios);
    options->json ? print_json(examination) : print_table(examination);
    std::fflush(stdout);
    if (!examination.problem.empty()) say(examination.problem);
    status = !examination.problem.empty()         ? kNothingExamined
             : examination.layer_keeps_promises() ? 0
                                                  : kPromiseBroken;
  });
}

}  // namespace clpulse::cli
