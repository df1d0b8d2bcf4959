#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "poller/clock.hpp"
#include "report/options.hpp"

namespace clpulse::layer {

/// The options of `clpulse run`, which reach the layer as variables.
struct Settings {
  bool driver_callbacks = false;
  bool sleep_waits = false;
  std::optional<poller::Duration> hang_after;
  bool check = false;
  std::string report_file;
  report::Options reports;

  static Settings from_environment();

  /// Whether every command and user event gets a Record.
  bool records_all() const { return hang_after || check; }

  /// Sends one of report_file's lines to `clpulse run`. False if it is not there to tell.
  bool report(std::string_view line) const;
};

}  // namespace clpulse::layer
