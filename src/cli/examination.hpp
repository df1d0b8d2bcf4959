// What the doctor finds.
#pragma once

#include <string>
#include <vector>

#include "cli/loaders.hpp"
#include "doctor/trial.hpp"

namespace clpulse::cli {

struct Finding {
  const doctor::Scenario* scenario = nullptr;
  doctor::Trial bare;
  doctor::Trial layered;

  /// Empty if nothing failed.
  std::string advice() const;
};

struct DeviceReport {
  std::size_t index = 0;  ///< Among all devices.
  std::string name;
  std::string platform;
  std::string driver_version;
  std::vector<Finding> findings;
};

struct Examination {
  Loader loader;  ///< With an empty path if there is none.
  bool layer_loads = false;
  std::vector<DeviceReport> devices;
  /// Why it could not examine any device, and what to do.
  std::string problem;

  bool layer_keeps_promises() const;
};

/// Runs the named scenarios, or all if none is named, and shows its progress on standard error.
Examination examine(const std::string& device_name, const std::vector<std::string>& scenario_names);

}  // namespace clpulse::cli
