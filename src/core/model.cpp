#include "core/model.hpp"

#include "os/variables.hpp"

namespace clpulse::core {

void set_up(Setup setup) {
  os::count_forks();
  setup.callback_patience =
      seconds_variable("CLPULSE_CALLBACK_WAIT", true).value_or(setup.callback_patience);
  for (std::size_t slot = 0; slot < setup.observers.size(); ++slot)
    setup.observers[slot]->slot = slot;
  the_setup = new Setup(std::move(setup));
  engine();
}

Locked lock() { return engine().lock(); }

Device& device_for(cl_device_id handle) {
  auto* platform = info_of<cl_platform_id>(cl().clGetDeviceInfo, handle, CL_DEVICE_PLATFORM);
  Locked state = lock();
  auto& devices = tables(state).devices;
  if (const auto found = devices.find({handle, platform}); found != devices.end()) {
    return found->second;
  }
  state.unlock();
  std::string name = text_of(cl().clGetDeviceInfo, handle, CL_DEVICE_NAME);
  const std::string version = text_of(cl().clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
  const auto type = info_of<cl_device_type>(cl().clGetDeviceInfo, handle, CL_DEVICE_TYPE);
  state.lock();
  const auto [entry, is_new] = devices.try_emplace({handle, platform});
  Device& device = entry->second;
  if (is_new) {
    device.handle = handle;
    device.platform = platform;
    device.name = std::move(name);
    device.is_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
    device.has_marker_lists =
        !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1");
  }
  return device;
}

Device* first_device_of(cl_context context) {
  if (context == nullptr) return nullptr;
  const auto devices = list_of<cl_device_id>(cl().clGetContextInfo, context, CL_CONTEXT_DEVICES);
  return devices.empty() ? nullptr : &device_for(devices.front());
}

const DriverRecord& driver_of(cl_context context) {
  DriverRecord made;  // If another thread is first, this one is destroyed after the lock.
  Locked state = lock();
  auto& drivers = tables(state).drivers;
  if (const auto found = drivers.find(dispatch_of(context)); found != drivers.end()) {
    return found->second;
  }
  state.unlock();
  made.driver = setup().make_driver(context);
  for (std::unique_ptr<Queue>* queue : {&made.user_events, &made.other_events}) {
    *queue = std::make_unique<Queue>(nullptr, *made.driver, nullptr);
    made.driver->prepare(**queue);
  }
  made.user_events->signalled_by_hook = true;
  state.lock();
  return drivers.try_emplace(dispatch_of(context), std::move(made)).first->second;
}

cl_int Driver::flush(Queue& queue) { return cl().clFlush(queue.handle); }
cl_int Driver::finish(Queue& queue) { return cl().clFinish(queue.handle); }
cl_int Driver::release_last(cl_command_queue handle) { return cl().clReleaseCommandQueue(handle); }

cl_int Driver::wait(std::span<const CommandRef> commands, const cl_event* events) {
  return cl().clWaitForEvents(static_cast<cl_uint>(commands.size()), events);
}

cl_int Driver::set_user_event(cl_event event, cl_int status) {
  return cl().clSetUserEventStatus(event, status);
}

}  // namespace clpulse::core
