#include "layer/settings.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "common/report_file.hpp"
#include "os/variables.hpp"

namespace clpulse::layer {

Settings Settings::from_environment() {
  return {
      .driver_callbacks = choice_variable("CLPULSE_CALLBACKS", {"clpulse", "driver"}) == "driver",
      .sleep_waits = choice_variable("CLPULSE_WAIT", {"driver", "sleep"}) == "sleep",
      .hang_after = seconds_variable("CLPULSE_HANG_AFTER", false),
      .check = switch_variable("CLPULSE_CHECK"),
      .report_file = text_variable(report_file::kVariable),
      .reports = report::Options::from_environment(),
  };
}

bool Settings::report(std::string_view line) const {
  const int file = open(report_file.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
  if (file < 0) return false;
  const bool written = write(file, line.data(), line.size()) > 0;
  close(file);
  return written;
}

}  // namespace clpulse::layer
