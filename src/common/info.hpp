// Short forms of the clGet...Info calls, for callers to whom a failure just means "unknown".
#pragma once

#include <CL/cl.h>

#include <cstring>
#include <string>
#include <vector>

namespace clpulse {

/// One fixed-size value, or a zero value if the query fails.
template <typename T, typename Query, typename Handle>
T info_of(Query query, Handle handle, cl_uint name) {
  T value{};
  return query(handle, name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : T{};
}

/// An array, or an empty one if the query fails.
template <typename T, typename Query, typename Handle>
std::vector<T> list_of(Query query, Handle handle, cl_uint name) {
  std::size_t size = 0;
  if (query(handle, name, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::vector<T> values(size / sizeof(T));
  if (query(handle, name, size, values.data(), nullptr) != CL_SUCCESS) return {};
  return values;
}

/// A string, or an empty one if the query fails.
template <typename Query, typename Handle>
std::string text_of(Query query, Handle handle, cl_uint name) {
  std::vector<char> letters = list_of<char>(query, handle, name);
  letters.push_back('\0');
  return letters.data();
}

/// What clGetPlatformIDs or clGetDeviceIDs lists, or nothing if it fails.
template <typename Handle, typename List, typename... Arguments>
std::vector<Handle> handles_from(List list, Arguments... arguments) {
  cl_uint count = 0;
  if (list(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Handle> handles(count);
  if (count != 0 && list(arguments..., count, handles.data(), nullptr) != CL_SUCCESS) return {};
  return handles;
}

/// Sets a call's optional error output.
inline void set_error(cl_int* output, cl_int error) {
  if (output != nullptr) *output = error;
}

/// The output arguments of such a call, for those who answer one.
struct InfoReply {
  std::size_t capacity;
  void* value;
  std::size_t* size;

  cl_int bytes(const void* data, std::size_t count) const {
    if (value != nullptr && capacity < count) return CL_INVALID_VALUE;
    if (value != nullptr && count != 0) std::memcpy(value, data, count);
    if (size != nullptr) *size = count;
    return CL_SUCCESS;
  }
  template <typename T>
  cl_int with(const T& data) const {
    return bytes(&data, sizeof data);
  }
  cl_int text(const char* data) const { return bytes(data, std::strlen(data) + 1); }
};

}  // namespace clpulse
