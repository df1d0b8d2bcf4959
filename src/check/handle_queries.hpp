#pragma once

#include <CL/cl_icd.h>

namespace clpulse::check {

/// Hooks the queries that return an object. A program may use one so found after its own last
/// release, since the object that it asked keeps it alive.
void hook_handle_queries(cl_icd_dispatch& table);

}  // namespace clpulse::check
