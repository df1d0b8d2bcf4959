// A driver's names, and its one GPU, so that a program that looks for them finds them.

#include <algorithm>

#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace identity {
namespace {

constexpr cl_device_type kTypesServed = CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT;

Table real;
Identity names;

cl_platform_id the_platform() {
  cl_uint count = 0;
  if (real.clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) return nullptr;
  std::vector<cl_platform_id> all(count);
  real.clGetPlatformIDs(count, all.data(), nullptr);
  const auto pocl = std::ranges::find_if(all, [](cl_platform_id platform) {
    return text_of(real.clGetPlatformInfo, platform, CL_PLATFORM_NAME) ==
           "Portable Computing Language";
  });
  return pocl != all.end() ? *pocl : all.front();
}

cl_int get_platforms(cl_uint capacity, cl_platform_id* platforms, cl_uint* count) {
  const cl_int error = real.clGetPlatformIDs(std::min(capacity, 1U), platforms, count);
  if (error == CL_SUCCESS && platforms != nullptr) *platforms = the_platform();
  if (error == CL_SUCCESS && count != nullptr) *count = 1;
  return error;
}

cl_int get_platform_info(cl_platform_id platform, cl_platform_info name, size_t capacity,
                         void* value, size_t* size) {
  const InfoReply reply{capacity, value, size};
  switch (name) {
    case CL_PLATFORM_NAME:
      return reply.text(names.platform);
    case CL_PLATFORM_VERSION:
      return reply.text(names.version);
    case CL_PLATFORM_VENDOR:
      return reply.text(names.vendor);
    default:
      return real.clGetPlatformInfo(platform, name, capacity, value, size);
  }
}

cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint capacity,
                   cl_device_id* devices, cl_uint* count) {
  const bool served = (type & kTypesServed) != 0;
  const cl_int error =
      served ? real.clGetDeviceIDs(platform != nullptr ? platform : the_platform(),
                                   CL_DEVICE_TYPE_ALL, std::min(capacity, 1U), devices, count)
             : CL_DEVICE_NOT_FOUND;
  if (count != nullptr) *count = error == CL_SUCCESS ? 1 : 0;
  return error;
}

cl_int get_device_info(cl_device_id device, cl_device_info name, size_t capacity, void* value,
                       size_t* size) {
  const InfoReply reply{capacity, value, size};
  if (device == nullptr) return CL_INVALID_DEVICE;
  switch (name) {
    case CL_DEVICE_TYPE:
      return reply.with(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_NAME:
      return reply.text(names.device);
    case CL_DEVICE_VERSION:
      return reply.text(names.version);
    case CL_DRIVER_VERSION:
      return reply.text(names.driver_version);
    case CL_DEVICE_QUEUE_PROPERTIES:
      return reply.with(names.queue_properties);
    default:
      return real.clGetDeviceInfo(device, name, capacity, value, size);
  }
}

cl_context create_context_from_type(const cl_context_properties* properties, cl_device_type type,
                                    void(CL_CALLBACK* notify)(const char*, const void*, size_t,
                                                              void*),
                                    void* data, cl_int* error) {
  cl_device_id device = nullptr;
  const cl_int found = get_devices(nullptr, type, 1, &device, nullptr);
  if (found == CL_SUCCESS) return real.clCreateContext(properties, 1, &device, notify, data, error);
  if (error != nullptr) *error = found;
  return nullptr;
}

}  // namespace
}  // namespace identity

void take_identity(Table& table, const Identity& names) {
  identity::names = names;
  if (identity::real.clFlush != nullptr) return;  // An earlier mode took another.
  identity::real = table;
  table.clGetPlatformIDs = identity::get_platforms;
  table.clGetPlatformInfo = identity::get_platform_info;
  table.clGetDeviceIDs = identity::get_devices;
  table.clGetDeviceInfo = identity::get_device_info;
  table.clCreateContextFromType = identity::create_context_from_type;
}

}  // namespace clpulse::simulate
