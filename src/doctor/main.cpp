// clpulse-probe, for the doctor and the tests:
//
//   clpulse-probe                          a line for the loader, and one for each device
//   clpulse-probe SCENARIO DEVICE SECONDS  0 if it holds, or the reason on standard output

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>

#include "doctor/scenarios.hpp"

namespace clpulse::doctor {
namespace {

std::string as_field(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '\t' || c == '\n'; }, ' ');
  return text;
}

void describe_system() {
  const std::vector<cl_device_id> devices = all_devices();
  Dl_info loader{};
  dladdr(dlsym(RTLD_NEXT, "clGetPlatformIDs"), &loader);
  std::printf("loader\t%s\n", loader.dli_fname != nullptr ? loader.dli_fname : "");
  for (cl_device_id device : devices) {
    auto* platform = info_of<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    std::printf("device\t%s\t%s\t%s\n",
                as_field(text_of(clGetDeviceInfo, device, CL_DEVICE_NAME)).c_str(),
                as_field(text_of(clGetPlatformInfo, platform, CL_PLATFORM_NAME)).c_str(),
                as_field(text_of(clGetDeviceInfo, device, CL_DRIVER_VERSION)).c_str());
  }
}

void run_scenario(std::string_view name, std::size_t device, double seconds) {
  Bodies bodies;
  for (auto group :
       {delivery_scenarios, callback_thread_scenarios, transparency_scenarios, timestamp_scenarios})
    bodies.merge(group());
  const auto body = bodies.at(name);
  bodies.clear();
  patience = std::chrono::duration<double>(seconds);
  Rig rig(all_devices().at(device));
  if (name == "flushed-callback" || name == "threads") rig.kernel();  // Compiling is not timed.
  alarm(static_cast<unsigned>(std::ceil(seconds)) + 2);  // For a hang inside the driver.
  body(rig);
}

}  // namespace
}  // namespace clpulse::doctor

int main(int argc, char** argv) try {
  if (argc == 4) {
    clpulse::doctor::run_scenario(argv[1], std::stoul(argv[2]), std::stod(argv[3]));
  } else {
    clpulse::doctor::describe_system();
  }
  return 0;
} catch (const std::exception& error) {
  std::printf("no such scenario or device (%s)\n", error.what());
  return 2;
}
