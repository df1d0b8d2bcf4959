// OpenCL's clGet...Info calls, returning their values.
#pragma once

#include <CL/cl.h>

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/check.hpp"

namespace clpulse::runtime {

inline constexpr std::string_view querying = "query an OpenCL object; check that it is valid";

/// Such as `info<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS)`. Throws Error.
template <typename T, typename Query, typename... Arguments>
T info(Query query, Arguments... arguments) {
  T value{};
  check(query(arguments..., sizeof value, &value, nullptr), querying);
  return value;
}

template <typename T, typename Query, typename... Arguments>
std::vector<T> info_list(Query query, Arguments... arguments) {
  std::size_t size = 0;
  check(query(arguments..., 0, nullptr, &size), querying);
  std::vector<T> values(size / sizeof(T));
  if (size > 0) check(query(arguments..., size, values.data(), nullptr), querying);
  return values;
}

template <typename Query, typename... Arguments>
std::string info_text(Query query, Arguments... arguments) {
  std::vector<char> letters = info_list<char>(query, arguments...);
  letters.push_back('\0');
  return letters.data();
}

}  // namespace clpulse::runtime
