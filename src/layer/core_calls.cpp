// The calls of OpenCL itself, each fitted to the core.

#include <algorithm>
#include <bit>

#include "core/boundary.hpp"
#include "core/callbacks.hpp"
#include "core/enqueue.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"
#include "core/plain_enqueue.hpp"
#include "core/times.hpp"
#include "core/waits.hpp"
#include "layer/hooks.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::layer {
namespace {

using core::cl;

struct EnqueueHook {
  static const cl_icd_dispatch& next() { return cl(); }
  static constexpr auto enqueue = core::enqueue;
  static constexpr bool kHasShortcut = true;
  [[gnu::always_inline]] static bool shortcut(const Submission& asked, const auto& submit,
                                              cl_int& error) {
    return core::enqueue_plain(asked, submit, error);
  }
};

// The three calls from OpenCL 1.0 have shapes of their own. Bad arguments are left to the driver.

cl_int enqueue_marker(cl_command_queue handle, cl_event* event) {
  const core::QueueRef queue = core::hold_queue(handle);
  if (!queue || event == nullptr) return cl().clEnqueueMarker(handle, event);
  core::CommandRef unused;
  return core::enqueue_marker(*queue, core::Origin::program, event, unused);
}

cl_int enqueue_barrier(cl_command_queue handle) {
  const core::QueueRef queue = core::hold_queue(handle);
  if (!queue) return cl().clEnqueueBarrier(handle);
  core::CommandRef unused;
  return core::enqueue_barrier(*queue, core::Origin::program, {}, unused);
}

cl_int enqueue_wait_for_events(cl_command_queue handle, cl_uint count, const cl_event* events) {
  const core::QueueRef queue = core::hold_queue(handle);
  if (!queue) return cl().clEnqueueWaitForEvents(handle, count, events);
  if (count == 0 || events == nullptr) return CL_INVALID_VALUE;
  core::CommandRef unused;
  const cl_int error =
      core::enqueue_barrier(*queue, core::Origin::program, {events, count}, unused);
  return error == CL_INVALID_EVENT_WAIT_LIST ? CL_INVALID_EVENT : error;
}

cl_event create_user_event(cl_context context, cl_int* error) {
  cl_int result = CL_SUCCESS;
  const core::Command* event = core::create_user_event(context, true, result).give_away();
  set_error(error, result);
  return event != nullptr ? event->event : nullptr;
}

// Null if the call that makes a context names no valid platform. It follows no pointer that the
// loader would refuse: that looks at the first device only if the properties have no platform.
cl_platform_id platform_named(const cl_context_properties* properties, auto count_or_type,
                              auto devices_or_notify, auto... /*rest*/) {
  for (; properties != nullptr && properties[0] != 0; properties += 2) {
    if (properties[0] != CL_CONTEXT_PLATFORM) continue;
    const auto all = handles_from<cl_platform_id>(cl().clGetPlatformIDs);
    const auto found = std::ranges::find(all, std::bit_cast<cl_platform_id>(properties[1]));
    return found != all.end() ? *found : nullptr;
  }
  if constexpr (std::is_same_v<decltype(devices_or_notify), const cl_device_id*>) {
    if (count_or_type != 0 && devices_or_notify != nullptr)
      return info_of<cl_platform_id>(cl().clGetDeviceInfo, devices_or_notify[0],
                                     CL_DEVICE_PLATFORM);
  }
  return nullptr;
}

// This is where a driver is first met, and its workarounds are chosen.
template <auto Slot, typename... Args>
cl_context create_context(Args... args) {
  std::unique_ptr<_cl_context, decltype(cl().clReleaseContext)> context(nullptr,
                                                                        cl().clReleaseContext);
  workarounds::run_context_creation(platform_named(args...),
                                    [&] { context.reset((cl().*Slot)(args...)); });
  if (context != nullptr) core::driver_of(context.get());
  return context.release();
}

template <auto Slot, typename... Args>
void hook_context_creation(cl_context(CL_API_CALL*& slot)(Args...)) {
  slot = core::boundary<create_context<Slot, Args...>>;
}

template <auto Slot, typename... Args>
auto CL_API_CALL build(Args... args) {
  const auto result = (cl().*Slot)(args...);
  core::renew_exit_handler();
  return result;
}

}  // namespace

void hook_core_calls(cl_icd_dispatch& table) {
  using core::boundary;
  hook_enqueue_calls<EnqueueHook>(table);
  table.clEnqueueMarker = boundary<enqueue_marker>;
  table.clEnqueueBarrier = boundary<enqueue_barrier>;
  table.clEnqueueWaitForEvents = boundary<enqueue_wait_for_events>;
  table.clRetainCommandQueue = core::retain_queue;
  table.clReleaseCommandQueue = boundary<core::release_queue>;
  table.clFlush = boundary<core::flush_queue>;
  table.clFinish = boundary<core::finish>;
  table.clWaitForEvents = boundary<core::wait_for_events>;
  table.clRetainEvent = core::retain_event;
  table.clReleaseEvent = core::release_event;
  table.clGetEventInfo = core::get_event_info;
  table.clGetEventProfilingInfo = boundary<core::get_profiling_info>;
  table.clSetEventCallback = boundary<core::set_event_callback>;
  table.clCreateUserEvent = boundary<create_user_event>;
  table.clSetUserEventStatus = boundary<core::set_user_event>;
  hook_context_creation<&cl_icd_dispatch::clCreateContext>(table.clCreateContext);
  hook_context_creation<&cl_icd_dispatch::clCreateContextFromType>(table.clCreateContextFromType);
  table.clBuildProgram = build<&cl_icd_dispatch::clBuildProgram>;
  table.clCompileProgram = build<&cl_icd_dispatch::clCompileProgram>;
  table.clLinkProgram = build<&cl_icd_dispatch::clLinkProgram>;
}

}  // namespace clpulse::layer
