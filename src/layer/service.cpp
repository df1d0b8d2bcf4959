// Lends the layer's engine to the library.

#include "poller/service.hpp"

#include <cstring>

#include "layer/flush.hpp"
#include "layer/placement.hpp"
#include "layer/profiling.hpp"
#include "layer/reports/reports.hpp"

namespace clpulse::layer {
namespace {

cl_int watch_for_library(const poller::Request& request) {
  const Located located = locate(request.event);
  return located.error != CL_SUCCESS ? located.error
                                     : lifecycle().watch(request, located.placement);
}

cl_int watch_and_time_for_library(const poller::Request& request) {
  return watch_and_time(request, boundary<watch_for_library>);
}

cl_int sleep_for_library(cl_event event) {
  const Located located = locate(event);
  if (located.error != CL_SUCCESS) return located.error;
  if (located.queue != nullptr) flush_as_program(*located.queue, false);
  return lifecycle().sleep_on(event, located.placement);
}

bool times_for_library(cl_event event, poller::Times& times) try {
  const std::optional<poller::Times> known = times_of(event);
  if (known) times = *known;
  return known.has_value();
} catch (const std::bad_alloc&) {
  return false;
}

cl_int confirm_for_library(cl_event event) { return driver().clWaitForEvents(1, &event); }

void cover_for_library(cl_command_queue handle, Ticket began) {
  const std::shared_ptr<Queue> queue = known_queue(handle);
  engine().cover({.began = began,
                  .queue = handle,
                  .skips_gated = queue != nullptr && queue->quirks().overtakes_gates});
}

void* CL_API_CALL get_extension(cl_platform_id platform, const char* name) {
  static poller::Service service{boundary<watch_and_time_for_library>,
                                 boundary<sleep_for_library>,
                                 times_for_library,
                                 boundary<confirm_for_library>,
                                 [] { return engine().now(); },
                                 cover_for_library,
                                 poller::time_of_sighting};
  if (name != nullptr && std::strcmp(name, poller::kServiceName) == 0) return &service;
  return driver().clGetExtensionFunctionAddressForPlatform(platform, name);
}

}  // namespace

void hook_service(Driver& table) { table.clGetExtensionFunctionAddressForPlatform = get_extension; }

}  // namespace clpulse::layer
