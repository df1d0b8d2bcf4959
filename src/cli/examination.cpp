#include "cli/examination.hpp"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <sstream>

#include "cli/parts.hpp"
#include "cli/report_channel.hpp"
#include "os/message.hpp"
#include "os/report_file.hpp"

namespace clpulse::cli {
namespace {

using namespace std::chrono_literals;

// Bare drivers are expected to fail, and each failure takes this long. A failure under the layer
// decides the exit status, so its limit leaves room for a busy machine.
constexpr auto kBareTimeLimit = 2s;
constexpr auto kLayerTimeLimit = 15s;

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

void read_listing(const std::string& listing, Examination& examination) {
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    const auto next = [&] {
      std::string field;
      std::getline(fields, field, '\t');
      return field;
    };
    const std::string kind = next();
    if (kind == "loader") examination.loader = inspect_loader(next());
    if (kind == "device")
      examination.devices.push_back({examination.devices.size(), next(), next(), next(), {}});
  }
}

void choose_devices(const std::string& part, Examination& examination) {
  std::string names;
  for (const DeviceReport& device : examination.devices) names += "\n  " + device.name;
  std::erase_if(examination.devices, [&](const DeviceReport& device) {
    return lower_case(device.name).find(lower_case(part)) == std::string::npos;
  });
  if (examination.devices.empty())
    examination.problem = "no device's name contains '" + part + "'. The devices are:" + names;
}

void examine_device(const std::string& program,
                    const std::vector<const doctor::Scenario*>& scenarios, DeviceReport& device,
                    bool layer_loads) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  say("examining " + device.name);
  for (const doctor::Scenario* scenario : scenarios) {
    const std::string progress = "[" + std::to_string(device.findings.size() + 1) + "/" +
                                 std::to_string(scenarios.size()) + "] " +
                                 std::string(scenario->name);
    if (terminal) {
      std::fprintf(stderr, "\r\033[K%s", progress.c_str());
    } else {
      say(progress);
    }
    const auto trial = [&](const std::string& layers, std::chrono::seconds time_limit) {
      return doctor::run_trial({program}, {"OPENCL_LAYERS=" + layers}, *scenario, device.index,
                               time_limit);
    };
    device.findings.push_back({scenario, trial(layers_without_ours(), kBareTimeLimit),
                               layer_loads ? trial(layers_with_ours(), kLayerTimeLimit)
                                           : doctor::Trial{doctor::Result::not_applicable,
                                                           "the layer does not load", ""}});
  }
  if (terminal) std::fputs("\r\033[K", stderr);
}

}  // namespace

std::string Finding::advice() const {
  if (!bare.failed() && !layered.failed()) return {};
  const bool fixed_by_layer = layered.result == doctor::Result::pass;
  return (fixed_by_layer ? "use `clpulse run`, or " : "") + std::string(scenario->advice);
}

bool Examination::layer_keeps_promises() const {
  return layer_loads && std::ranges::none_of(devices, [](const DeviceReport& device) {
           return std::ranges::any_of(
               device.findings, [](const Finding& finding) { return finding.layered.failed(); });
         });
}

Examination examine(const std::string& device_name,
                    const std::vector<std::string>& scenario_names) {
  const std::string program = find_part("clpulse/clpulse-probe");
  Examination examination;
  const Captured listing = run_captured({program}, {"OPENCL_LAYERS=" + layers_without_ours()}, 60s);
  read_listing(listing.out, examination);
  if (listing.status == 127) {
    examination.problem =
        "no OpenCL loader is installed. On Debian or Ubuntu: apt install ocl-icd-libopencl1 "
        "pocl-opencl-icd";
  } else if (listing.status != 0) {
    examination.problem =
        "a driver crashed or hung while listing its devices. Set OCL_ICD_VENDORS to a folder "
        "with one .icd file at a time to find which.\n" +
        listing.err;
  } else if (examination.devices.empty()) {
    examination.problem =
        "no OpenCL device was found. Install your GPU's driver, or POCL for the CPU "
        "(on Debian or Ubuntu: apt install pocl-opencl-icd)";
  } else {
    const ReportChannel channel;
    run_captured({program},
                 {"OPENCL_LAYERS=" + layers_with_ours(),
                  std::string(report_file::kVariable) + "=" + channel.path()},
                 60s);
    examination.layer_loads = channel.read().layer_loaded;
    choose_devices(device_name, examination);
  }
  std::vector<const doctor::Scenario*> scenarios;
  for (const doctor::Scenario& scenario : doctor::kScenarios) {
    if (scenario_names.empty() || std::ranges::count(scenario_names, scenario.name) != 0)
      scenarios.push_back(&scenario);
  }
  for (DeviceReport& device : examination.devices)
    examine_device(program, scenarios, device, examination.layer_loads);
  return examination;
}

}  // namespace clpulse::cli
