// Drivers need not describe a kernel's parameters unless it was built with -cl-kernel-arg-info.
#pragma once

#include <CL/cl_icd.h>

namespace clpulse::check {

/// Adds that option to builds from source, and hides it from the program.
void ask_for_argument_info(cl_icd_dispatch& table);
/// Whether the program's driver has clGetKernelArgInfo at all. No lock may be held.
bool has_argument_info(cl_program program);

}  // namespace clpulse::check
