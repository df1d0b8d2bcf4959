#pragma once

#include <CL/cl.h>

#include <string_view>

namespace clpulse::runtime {

/// Throws Error unless `code` is CL_SUCCESS. `doing` completes "could not ...".
void check(cl_int code, std::string_view doing);

}  // namespace clpulse::runtime
