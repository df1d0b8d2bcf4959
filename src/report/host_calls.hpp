#pragma once

#include <CL/cl_icd.h>

namespace clpulse::report {

/// Wraps the calls that the reports need and that are no commands: builds and allocations.
void hook_host_calls(cl_icd_dispatch& table);

}  // namespace clpulse::report
