// The calls that make kernels and set their arguments.
//
// Thread safety: any thread, with no lock held. None of these throws.
#pragma once

#include <CL/cl_icd.h>

#include "common/enqueue_calls.hpp"

namespace clpulse::check {

void hook_kernel_calls(cl_icd_dispatch& table);

void note_last_release(cl_kernel kernel) noexcept;

// For extensions, after the driver has accepted the call.

void note_pointer_argument(cl_kernel kernel, cl_uint index, const void* pointer) noexcept;
void note_new_command_buffer(const void* buffer) noexcept;
void note_recorded_launch(const void* buffer, cl_kernel kernel, const Operands& range) noexcept;

/// The program has been given an extension's function that has no wrapper.
void note_unwrapped_function(std::string_view name) noexcept;

}  // namespace clpulse::check
