// Contexts, where a driver is first met, and the destructor callbacks of contexts and buffers.

#include <memory>
#include <vector>

#include "layer/check.hpp"
#include "layer/confinement.hpp"
#include "layer/device.hpp"
#include "layer/failures.hpp"

namespace clpulse::layer {
namespace {

using ContextNotify = void(CL_CALLBACK*)(const char*, const void*, size_t, void*);

cl_context meet(cl_context context) {
  std::size_t size = 0;
  if (context == nullptr ||
      driver().clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &size) != CL_SUCCESS) {
    return context;
  }
  try {
    std::vector<cl_device_id> devices(size / sizeof(cl_device_id));
    driver().clGetContextInfo(context, CL_CONTEXT_DEVICES, size, devices.data(), nullptr);
    for (cl_device_id device : devices) {
      if (device_for(device).quirks.one_thread_only) confine_driver_of(context);
    }
  } catch (const std::bad_alloc&) {
    driver().clReleaseContext(context);
    throw;
  }
  return context;
}

cl_context create_context(const cl_context_properties* properties, cl_uint count,
                          const cl_device_id* devices, ContextNotify notify, void* data,
                          cl_int* error) {
  return meet(driver().clCreateContext(properties, count, devices, notify, data, error));
}

cl_context create_context_from_type(const cl_context_properties* properties, cl_device_type type,
                                    ContextNotify notify, void* data, cl_int* error) {
  return meet(driver().clCreateContextFromType(properties, type, notify, data, error));
}

// A program may free in a destructor callback what its event callbacks read, so those run first.
template <auto Slot, typename Object>
cl_int set_destructor(Object object, void(CL_CALLBACK* notify)(Object, void*), void* data) {
  struct Destructor {
    decltype(notify) function;
    void* data;
  };
  if (notify == nullptr) return (driver().*Slot)(object, notify, data);
  const auto after_due_callbacks = [](Object destroyed, void* destructor) {
    const std::unique_ptr<Destructor> owned(static_cast<Destructor*>(destructor));
    if (!FailureGuard::held_by_this_thread()) engine().cover_due();
    owned->function(destroyed, owned->data);
  };
  auto* destructor = new Destructor{notify, data};
  const cl_int error = (driver().*Slot)(object, after_due_callbacks, destructor);
  if (error != CL_SUCCESS) delete destructor;
  return error;
}

cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices,
                     const char* options, void(CL_CALLBACK* notify)(cl_program, void*),
                     void* data) {
  if (notify == nullptr) note_blocking_call("clBuildProgram");
  const cl_int error = driver().clBuildProgram(program, count, devices, options, notify, data);
  static std::atomic<bool> renewed = false;
  if (engine().used() && !renewed.exchange(true)) lifecycle().renew_exit_handler();
  return error;
}

}  // namespace

void hook_contexts(Driver& table) {
  table.clCreateContext = boundary<create_context>;
  table.clCreateContextFromType = boundary<create_context_from_type>;
  table.clSetMemObjectDestructorCallback =
      boundary<set_destructor<&Driver::clSetMemObjectDestructorCallback, cl_mem>>;
  table.clSetContextDestructorCallback =
      boundary<set_destructor<&Driver::clSetContextDestructorCallback, cl_context>>;
  table.clBuildProgram = boundary<build_program>;
}

}  // namespace clpulse::layer
