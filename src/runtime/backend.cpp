#include "runtime/backend.hpp"

#include <atomic>
#include <bit>

#include "clpulse/error.hpp"
#include "poller/lifecycle.hpp"
#include "poller/service.hpp"
#include "runtime/info.hpp"

namespace clpulse::runtime::backend {
namespace {

std::atomic<const poller::Service*> layer = nullptr;

poller::Lifecycle& own() {
  static auto* const lifecycle = new poller::Lifecycle(loader());
  return *lifecycle;
}

}  // namespace

const poller::Driver& loader() {
  static const poller::Driver table = [] {
    poller::Driver driver{};
    driver.clFlush = clFlush;
    driver.clGetCommandQueueInfo = clGetCommandQueueInfo;
    driver.clGetDeviceInfo = clGetDeviceInfo;
    driver.clGetEventInfo = clGetEventInfo;
    driver.clGetEventProfilingInfo = clGetEventProfilingInfo;
    driver.clGetPlatformInfo = clGetPlatformInfo;
    driver.clReleaseCommandQueue = clReleaseCommandQueue;
    driver.clReleaseEvent = clReleaseEvent;
    driver.clRetainCommandQueue = clRetainCommandQueue;
    driver.clRetainEvent = clRetainEvent;
    driver.clSetEventCallback = clSetEventCallback;
    driver.clWaitForEvents = clWaitForEvents;
    return driver;
  }();
  return table;
}

poller::Quirks admit(cl_device_id device) {
  auto* platform = info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  // A layer lies over every platform, so one answer serves for all.
  static const bool layered = [&] {
    layer = static_cast<const poller::Service*>(
        clGetExtensionFunctionAddressForPlatform(platform, poller::kServiceName));
    return layer != nullptr;
  }();
  const poller::DeviceNames names = poller::names_of(loader(), device);
  poller::Quirks quirks = poller::quirks_of(names);
  if (layered) {
    quirks.fragile_failures = false;
  } else if (quirks.one_thread_only) {
    throw UnsupportedError(CL_INVALID_DEVICE,
                           "the driver \"" + names.platform + "\" (" + names.platform_version +
                               ") is not safe to call from a second thread; start the program "
                               "with `clpulse run --`, whose layer makes it so");
  }
  return quirks;
}

cl_int watch(const poller::Request& request, bool announced) {
  if (const poller::Service* service = layer) return service->watch(request);
  poller::Placement placement{.announced = announced};
  const cl_int error = poller::locate(loader(), request.event, placement);
  if (error != CL_SUCCESS) return error;
  // The driver adds exit handlers in builds and launches that we do not see. Ours gets ahead of
  // them again ever more rarely, since each renewal takes memory for good.
  static std::atomic<std::uint64_t> watches = 0;
  if (std::has_single_bit(++watches)) own().renew_exit_handler();
  return own().watch(request, placement);
}

std::optional<poller::Times> layer_times(cl_event event) {
  poller::Times times;
  const poller::Service* service = layer;
  if (service != nullptr && service->times(event, times)) return times;
  return std::nullopt;
}

cl_int confirm(cl_event event) {
  const poller::Service* service = layer;
  return service != nullptr ? service->confirm(event) : clWaitForEvents(1, &event);
}

poller::Instant time_of_sighting() {
  const poller::Service* service = layer;
  return service != nullptr ? service->time_of_sighting() : poller::time_of_sighting();
}

poller::Ticket now() {
  const poller::Service* service = layer;
  return service != nullptr ? service->now() : own().engine().now();
}

void cover(cl_event event, cl_command_queue queue, poller::Ticket began, bool queue_ahead) {
  if (const poller::Service* service = layer) {
    clWaitForEvents(1, &event);
    if (queue_ahead) service->cover_queue(queue, began);
  } else {
    own().engine().cover({.began = began, .queue = queue, .event = queue_ahead ? nullptr : event});
  }
}

cl_int set_gate(cl_event user_event, cl_int status) {
  if (layer != nullptr) return clSetUserEventStatus(user_event, status);
  poller::Engine& engine = own().engine();
  engine.begin_gate_change(status);
  const cl_int result = clSetUserEventStatus(user_event, status);
  engine.end_gate_change(user_event, status);
  return result;
}

void forget(cl_command_queue queue) {
  if (layer == nullptr) own().engine().forget(queue);
}

}  // namespace clpulse::runtime::backend
