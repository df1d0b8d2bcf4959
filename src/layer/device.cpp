#include "layer/device.hpp"

#include <map>

namespace clpulse::layer {

Device& device_for(cl_device_id handle) {
  // The platform is part of the key because a released sub-device's handle can be used again.
  using Key = std::pair<cl_device_id, cl_platform_id>;
  const Key key{handle,
                info_of<cl_platform_id>(driver().clGetDeviceInfo, handle, CL_DEVICE_PLATFORM)};
  auto& table = per_process<Guarded<std::map<Key, Device>>>();
  {
    auto devices = table.lock();
    if (const auto found = devices->find(key); found != devices->end()) return found->second;
  }
  poller::DeviceNames names = poller::names_of(driver(), handle);
  auto devices = table.lock();
  const auto [entry, is_new] = devices->try_emplace(key);
  Device& device = entry->second;
  if (is_new) {
    device.handle = handle;
    device.quirks = poller::quirks_of(names);
    device.has_marker_lists = !names.platform_version.starts_with("OpenCL 1.0") &&
                              !names.platform_version.starts_with("OpenCL 1.1");
    if (device.quirks.fragile_failures) any_fragile_device = true;
    if (device.quirks.destroys_early) any_device_destroys_early = true;
    device.names = std::move(names);
  }
  return device;
}

}  // namespace clpulse::layer
