#include "poller/quirks.hpp"

#include <array>
#include <charconv>
#include <string_view>
#include <utility>

namespace clpulse::poller {
namespace {

using Version = std::pair<int, int>;

struct Row {
  std::string_view platform;
  /// If not empty, the row is for versions below `fixed_in`, which follow this word.
  std::string_view version_word;
  Version fixed_in;
  std::string_view device_prefix;
  Quirks quirks;
};

constexpr std::string_view kPocl = "Portable Computing Language";

// The first row that matches counts.
constexpr std::array kTable{
    Row{"Intel Gen OCL Driver",
        "beignet ",
        {1, 3},
        "",
        {.one_thread_only = true, .enqueue_blocks = true, .overtakes_gates = true}},
    Row{"Oclgrind", "", {}, "", {.one_thread_only = true, .runs_inside_waits = true}},
    Row{"Clover", "", {}, "", {.one_thread_only = true, .fragile_failures = true}},
    Row{"rusticl", "", {}, "", {.kernels_need_lock = true, .works_in_batches = true}},
    Row{"Intel(R) OpenCL", "", {}, "", {.destroys_early = true}},
    Row{kPocl, "", {}, "basic-", {.runs_inside_enqueue = true, .fragile_failures = true}},
    Row{kPocl, "", {}, "cpu-minimal-", {.runs_inside_enqueue = true}},
    Row{kPocl, "PoCL ", {7, 2}, "", {.fragile_failures = true}},
};

// A version that cannot be read counts as old: a needless workaround costs only speed.
Version version_after(std::string_view word, std::string_view text) {
  Version version{0, 0};
  const std::size_t place = text.find(word);
  if (place == std::string_view::npos) return version;
  const char* end = text.data() + text.size();
  const char* dot = std::from_chars(text.data() + place + word.size(), end, version.first).ptr;
  if (dot != end && *dot == '.') std::from_chars(dot + 1, end, version.second);
  return version;
}

}  // namespace

DeviceNames names_of(const Driver& driver, cl_device_id device) {
  auto* platform = info_of<cl_platform_id>(driver.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  if (platform == nullptr) return {};
  return {text_of(driver.clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          text_of(driver.clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
          text_of(driver.clGetDeviceInfo, device, CL_DEVICE_NAME)};
}

Quirks quirks_of(const DeviceNames& names) {
  for (const Row& row : kTable) {
    if (names.platform == row.platform && names.device.starts_with(row.device_prefix) &&
        (row.version_word.empty() ||
         version_after(row.version_word, names.platform_version) < row.fixed_in)) {
      return row.quirks;
    }
  }
  return {};
}

}  // namespace clpulse::poller
