#pragma once

#include <new>
#include <tuple>
#include <type_traits>

#include "common/info.hpp"

namespace clpulse::core {

/// `boundary<f>` is `f` for a table of C functions: a failed allocation becomes OpenCL's error for
/// it. Nothing else of ours throws, and what the program's own code throws is not ours to catch.
template <auto Function>
struct Boundary;

template <typename Result, typename... Args, Result (*Function)(Args...)>
struct Boundary<Function> {
  static Result CL_API_CALL call(Args... args) {
    try {
      return Function(args...);
    } catch (const std::bad_alloc&) {
      if constexpr (std::is_same_v<Result, cl_int>) {
        return CL_OUT_OF_HOST_MEMORY;
      } else if constexpr (!std::is_void_v<Result>) {
        set_error(std::get<sizeof...(Args) - 1>(std::tuple(args...)), CL_OUT_OF_HOST_MEMORY);
        return nullptr;
      }
    }
  }
};

template <auto Function>
inline constexpr auto boundary = &Boundary<Function>::call;

}  // namespace clpulse::core
