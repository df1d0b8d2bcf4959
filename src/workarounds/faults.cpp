#include "workarounds/faults.hpp"

#include <array>
#include <charconv>
#include <string_view>
#include <utility>

#include "common/info.hpp"

namespace clpulse::workarounds {
namespace {

using enum Fault;
using Version = std::pair<int, int>;

struct Row {
  std::string_view platform;
  /// If not empty, the row is for versions below `fixed_in`, which follow this word in
  /// the platform's version. kDriverVersion stands for CL_DRIVER_VERSION.
  std::string_view version_word;
  Version fixed_in;
  std::string_view device_prefix;
  Faults faults;
};

constexpr std::string_view kDriverVersion = " driver ";
constexpr std::string_view kPocl = "Portable Computing Language";

// The first row that matches counts.
constexpr std::array kTable{
    Row{"Intel Gen OCL Driver",
        "beignet ",
        {1, 3},
        "",
        {not_thread_safe, state_per_thread, enqueue_blocks, destroys_at_release}},
    Row{"Oclgrind", "", {}, "", {not_thread_safe, runs_inside_waits}},
    Row{"Clover", "", {}, "", {not_thread_safe, fragile_failures}},
    Row{"rusticl",
        kDriverVersion,
        {26, 1},
        "",
        {kernels_need_lock, works_in_batches, waits_end_early, queries_block}},
    Row{"rusticl", "", {}, "", {works_in_batches, queries_block, destroys_early}},
    Row{"AMD Accelerated Parallel Processing", "", {}, "", {batches_until_asked}},
    Row{"Intel(R) OpenCL Graphics", "", {}, "", {queries_block, callbacks_spin}},
    Row{"Intel(R) OpenCL HD Graphics", "", {}, "", {queries_block, callbacks_spin}},
    Row{"Intel(R) OpenCL",
        "",
        {},
        "",
        {destroys_early, writes_return_early, deadlocks_on_last_reference}},
    Row{kPocl, "", {}, "basic-", {runs_inside_enqueue, fragile_failures}},
    Row{kPocl, "", {}, "cpu-minimal-", {runs_inside_enqueue, fragile_failures}},
    Row{kPocl, "PoCL ", {8, 0}, "", {fragile_failures}},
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

Faults faults_in_table(const DeviceNames& names) {
  const std::string versions =
      names.platform_version + std::string(kDriverVersion) + names.driver_version;
  for (const Row& row : kTable) {
    if (names.platform == row.platform && names.device.starts_with(row.device_prefix) &&
        (row.version_word.empty() || version_after(row.version_word, versions) < row.fixed_in)) {
      return row.faults;
    }
  }
  return {};
}

}  // namespace

DeviceNames names_of(const cl_icd_dispatch& calls, cl_device_id device) {
  auto* platform = info_of<cl_platform_id>(calls.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  if (platform == nullptr) return {};
  return {text_of(calls.clGetPlatformInfo, platform, CL_PLATFORM_NAME),
          text_of(calls.clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
          text_of(calls.clGetDeviceInfo, device, CL_DEVICE_NAME),
          text_of(calls.clGetDeviceInfo, device, CL_DRIVER_VERSION),
          text_of(calls.clGetDeviceInfo, device, CL_DEVICE_VERSION)};
}

Faults faults_of(const DeviceNames& names) {
  Faults faults = faults_in_table(names);
  // PoCL-Remote's device has the names of the server's, and only its version tells it apart.
  if (names.platform == kPocl && names.device_version.find("pocl-remote") != std::string::npos)
    faults.add({writes_to_old_frames});
  return faults;
}

}  // namespace clpulse::workarounds
