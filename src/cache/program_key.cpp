#include "cache/program_key.hpp"

#include <cstdlib>

#include "cache/includes.hpp"
#include "runtime/info.hpp"

namespace clpulse::runtime {

store::Key device_key(cl_device_id device) {
  store::KeyBuilder key;
  const auto platform = info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  for (const cl_platform_info name : {CL_PLATFORM_NAME, CL_PLATFORM_VERSION}) {
    key.add(info_text(clGetPlatformInfo, platform, name));
  }
  for (const cl_device_info name : {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION,
                                    CL_DEVICE_EXTENSIONS, CL_DRIVER_VERSION}) {
    key.add(info_text(clGetDeviceInfo, device, name));
  }
  return key.key();
}

std::optional<store::Key> source_key(std::string_view source, std::string_view options) {
  const std::string clean = clean_source(source);
  store::KeyBuilder key;
  key.add(clean).add(options);
  std::string all_options(options);
  for (const char* name :
       {"POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND",
        "CLOVER_EXTRA_BUILD_OPTIONS", "OCLGRIND_BUILD_OPTIONS"}) {
    if (const char* value = std::getenv(name)) {
      key.add(name).add(value);
      all_options.append(" ").append(value);
    }
  }
  const auto headers = fingerprint_headers(clean, all_options);
  if (!headers) return std::nullopt;
  return key.add(*headers).key();
}

}  // namespace clpulse::runtime
