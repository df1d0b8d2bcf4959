// Short forms of the clGet...Info calls, for callers to whom a failure just means "unknown".
#pragma once

#include <CL/cl.h>

#include <cstring>
#include <string>

namespace clpulse {

/// One fixed-size value, or a zero value if the query fails.
template <typename T, typename Query, typename Handle>
T info_of(Query query, Handle handle, cl_uint name) {
  T value{};
  return query(handle, name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : T{};
}

/// A string, or an empty one if the query fails.
template <typename Query, typename Handle>
std::string text_of(Query query, Handle handle, cl_uint name) {
  std::size_t size = 0;
  if (query(handle, name, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  if (query(handle, name, size, text.data(), nullptr) != CL_SUCCESS) return {};
  text.resize(std::strlen(text.c_str()));
  return text;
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
