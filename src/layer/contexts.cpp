// Contexts, where a driver is first met.

#include <vector>

#include "layer/confinement.hpp"
#include "layer/device.hpp"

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
      if (device_for(device).quirks.confined()) confine_driver_of(context);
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

}  // namespace

void hook_contexts(Driver& table) {
  table.clCreateContext = boundary<create_context>;
  table.clCreateContextFromType = boundary<create_context_from_type>;
}

}  // namespace clpulse::layer
