// Checks of what C passes in. Each throws BadArgument.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "c_api/errors.hpp"
#include "clpulse/command.hpp"
#include "clpulse/space.hpp"

namespace clpulse::c_api {

template <typename T>
T* required(T* pointer, const char* name, cl_int code = CL_INVALID_VALUE) {
  if (pointer == nullptr) throw BadArgument(std::string(name) + " is null", code);
  return pointer;
}

/// An OpenCL handle. Ours are odd numbers, which the loader would crash on.
template <typename T>
T* opencl(T* handle, const char* name, cl_int code) {
  if (reinterpret_cast<std::uintptr_t>(required(handle, name, code)) % 2 == 0) return handle;
  throw BadArgument(std::string(name) + " must be an OpenCL handle, and is one of clpulse's", code);
}

template <typename T>
std::span<const T> array(const T* first, std::size_t count, const char* name) {
  if (count > PTRDIFF_MAX / sizeof(T))
    throw BadArgument(std::string(name) + " has a negative count");
  return {count == 0 ? first : required(first, name), count};
}

inline const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

inline Timeout timeout_of(double seconds) {
  if (!(seconds >= 0))
    throw BadArgument("the time-out must be 0 or more seconds, or CLPULSE_FOREVER");
  return Timeout(seconds);
}

inline Range range_of(std::span<const std::size_t> sizes, const char* name) {
  if (sizes.size() > 3) throw BadArgument(std::string(name) + " has more than 3 dimensions");
  if (sizes.size() < 2) return sizes.empty() ? Range() : Range(sizes[0]);
  return sizes.size() == 2 ? Range(sizes[0], sizes[1]) : Range(sizes[0], sizes[1], sizes[2]);
}

inline Range range_of(const clpulse_sizes& given, const char* name) {
  return range_of({given.sizes, given.dimensions}, name);
}

inline clpulse_sizes sizes_of(const Range& range) {
  return {range.dimensions(), {range[0], range[1], range[2]}};
}

/// How many bytes of a struct that can grow the caller has. A struct that gains a field must keep
/// accepting its first size here.
template <typename Struct>
std::size_t size_of(const Struct* given, const char* name) {
  constexpr std::size_t most = 4096;
  const std::size_t size = required(given, name)->size;
  if (size >= sizeof(Struct) && size <= most) return size;
  throw BadArgument(std::string(name) + " has the size " + std::to_string(size) +
                    "; set that field to its sizeof");
}

/// A program that was built with newer headers may leave their new fields at zero.
template <typename Struct>
Struct read_struct(const Struct* given, const char* name) {
  const std::span bytes(reinterpret_cast<const char*>(given), size_of(given, name));
  if (std::ranges::any_of(bytes.subspan(sizeof(Struct)), [](char byte) { return byte != 0; }))
    throw BadArgument(std::string(name) + " sets a field that needs a newer clpulse");
  return *given;
}

/// Fields that this release does not know are left as they are.
template <typename Struct>
void write_struct(Struct* to, const char* name, Struct value) {
  value.size = size_of(to, name);
  *to = value;
}

inline clpulse_completion completion_of(const Completion& completion) {
  const Timestamps times =
      completion.timestamps.value_or(Timestamps{.source = TimeSource::unknown});
  return {sizeof(clpulse_completion),
          completion.status,
          static_cast<clpulse_time_source>(times.source),
          times.queued,
          times.submitted,
          times.started,
          times.ended};
}

}  // namespace clpulse::c_api
