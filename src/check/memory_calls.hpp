// The calls that make, free and bind memory, as far as the checks of memory need them.
//
// Thread safety: any thread, with no lock held. None of these throws.
#pragma once

#include <CL/cl_icd.h>

#include "check/memory.hpp"

namespace clpulse::check {

void hook_memory_calls(cl_icd_dispatch& table);

/// Before the program's last release reaches the driver.
void note_last_release(cl_mem object) noexcept;

// For extensions.

void note_allocation(const void* pointer, std::size_t size, Allocation::Sharing sharing,
                     std::string_view type) noexcept;
/// False if the memory must not be freed, since a command may still be using it. With `waits`, the
/// call first waits for such commands.
bool note_free(const void* pointer, bool waits) noexcept;

}  // namespace clpulse::check
