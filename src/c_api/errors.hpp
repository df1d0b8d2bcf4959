// Between exceptions and C's error codes, in both directions.
#pragma once

#include <stdexcept>

#include "clpulse/clpulse.h"
#include "common/function_ref.hpp"

namespace clpulse::c_api {

/// Its message gets the name of the call.
class BadArgument : public std::runtime_error {
 public:
  explicit BadArgument(const std::string& message, cl_int its_code = CL_INVALID_VALUE)
      : std::runtime_error(message), code(its_code) {}
  cl_int code;
};

/// Runs the body of a C function. What it throws becomes the result, and the thread's last error.
cl_int guarded(const char* call, FunctionRef<void()> body);

/// Runs a callback of the program's. If that fails, it throws Error with the callback's message.
void call_back(const char* what, FunctionRef<cl_int()> callback);

}  // namespace clpulse::c_api
