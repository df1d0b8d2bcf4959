// Each of these puts one file's hooks into the table.
#pragma once

#include <CL/cl_icd.h>

#include "common/function_ref.hpp"

namespace clpulse::layer {

void hook_core_calls(cl_icd_dispatch& table);
void hook_destructors(cl_icd_dispatch& table);
void hook_extensions(cl_icd_dispatch& table);
/// With `profile_all`, every queue gets profiling, and a program that did not ask for it sees none.
void hook_queue_creation(cl_icd_dispatch& table, bool profile_all);

// For extensions' calls that make a queue. `create` is the driver's call, with other properties.
cl_command_queue create_queue(cl_command_queue_properties properties,
                              FunctionRef<cl_command_queue(cl_command_queue_properties)> create);
cl_command_queue create_queue(const cl_queue_properties* properties,
                              FunctionRef<cl_command_queue(const cl_queue_properties*)> create);

}  // namespace clpulse::layer
