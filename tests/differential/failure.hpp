#pragma once

#include <CL/cl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

namespace clpulse::differential {

inline constexpr int kWrongResult = 10;
inline constexpr int kHang = 11;

/// Ends the process at once: other threads may be stuck in the driver, and so might exit handlers.
[[noreturn]] inline void fail(const std::string& message, int status = kWrongResult) {
  std::fprintf(stderr, "%s\n", message.c_str());
  _exit(status);
}

inline void check(cl_int error, const char* call) {
  if (error != CL_SUCCESS) fail(std::string(call) + " returned " + std::to_string(error));
}

/// Makes a call whose last argument is the output for its error.
template <typename Function, typename... Arguments>
auto create(const char* call, Function function, Arguments... arguments) {
  cl_int error = CL_SUCCESS;
  auto* object = function(arguments..., &error);
  check(error, call);
  return object;
}

}  // namespace clpulse::differential
