#include "runtime/backend.hpp"

#include <atomic>

#include "clpulse/error.hpp"
#include "core/model.hpp"
#include "core/service.hpp"
#include "runtime/info.hpp"
#include "workarounds/faults.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::runtime {
namespace {

std::atomic<const clpulse_service*> chosen = nullptr;

// The loader's exported functions, as far as the core uses them for the library.
cl_icd_dispatch loader_calls() {
  cl_icd_dispatch calls{};
  calls.clCreateBuffer = clCreateBuffer;
  calls.clCreateCommandQueue = clCreateCommandQueue;
  calls.clCreateUserEvent = clCreateUserEvent;
  calls.clEnqueueBarrier = clEnqueueBarrier;
  calls.clEnqueueBarrierWithWaitList = clEnqueueBarrierWithWaitList;
  calls.clEnqueueFillBuffer = clEnqueueFillBuffer;
  calls.clEnqueueMarker = clEnqueueMarker;
  calls.clEnqueueMarkerWithWaitList = clEnqueueMarkerWithWaitList;
  calls.clEnqueueWaitForEvents = clEnqueueWaitForEvents;
  calls.clEnqueueWriteBuffer = clEnqueueWriteBuffer;
  calls.clFinish = clFinish;
  calls.clFlush = clFlush;
  calls.clGetCommandQueueInfo = clGetCommandQueueInfo;
  calls.clGetContextInfo = clGetContextInfo;
  calls.clGetDeviceIDs = clGetDeviceIDs;
  calls.clGetDeviceInfo = clGetDeviceInfo;
  calls.clGetEventInfo = clGetEventInfo;
  calls.clGetEventProfilingInfo = clGetEventProfilingInfo;
  calls.clGetPlatformInfo = clGetPlatformInfo;
  calls.clReleaseCommandQueue = clReleaseCommandQueue;
  calls.clReleaseEvent = clReleaseEvent;
  calls.clReleaseMemObject = clReleaseMemObject;
  calls.clRetainCommandQueue = clRetainCommandQueue;
  calls.clRetainEvent = clRetainEvent;
  calls.clSetEventCallback = clSetEventCallback;
  calls.clSetUserEventStatus = clSetUserEventStatus;
  calls.clWaitForEvents = clWaitForEvents;
  return calls;
}

// True for the layer's. A layer lies over every platform, so one answer serves for all.
bool choose_core(cl_platform_id platform) {
  os::count_forks();
  const auto* layers = static_cast<const clpulse_service*>(
      clGetExtensionFunctionAddressForPlatform(platform, CLPULSE_SERVICE_NAME));
  const bool layered = layers != nullptr && layers->size >= sizeof(clpulse_service);
  if (!layered) {
    core::set_up({.calls = workarounds::with_wrapped_calls(loader_calls()),
                  .make_driver = [](cl_context context) {
                    return workarounds::make_stack(context, false);
                  }});
  }
  chosen = layered ? layers : &core::service();
  return layered;
}

}  // namespace

Limits admit(cl_device_id device) {
  using enum workarounds::Fault;
  static const bool layered =
      choose_core(info<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM));
  const workarounds::DeviceNames names = workarounds::names_of(loader_calls(), device);
  const workarounds::Faults faults = workarounds::faults_of(names);
  if (!layered && faults.has(not_thread_safe)) {
    throw UnsupportedError(CL_INVALID_DEVICE,
                           "the driver \"" + names.platform + "\" (" + names.platform_version +
                               ") is not safe to call from a second thread; start the program "
                               "with `clpulse run --`, whose layer makes it so");
  }
  return {faults.has(enqueue_blocks) || faults.has(runs_inside_enqueue) ||
              faults.has(runs_inside_waits),
          !layered && faults.has(fragile_failures)};
}

const clpulse_service& service() { return *chosen.load(std::memory_order_acquire); }

}  // namespace clpulse::runtime
