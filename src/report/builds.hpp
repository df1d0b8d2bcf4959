#pragma once

#include <CL/cl_icd.h>

namespace clpulse::report {

/// Adds the hooks that time builds, and name them.
void hook_builds(cl_icd_dispatch& table);

}  // namespace clpulse::report
