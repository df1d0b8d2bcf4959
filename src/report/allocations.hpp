// The program's memory: where each pointer leads, and the most that it held on devices. Any thread
// may call these.
#pragma once

#include <CL/cl.h>

#include <cstdint>
#include <span>

namespace clpulse::report {

enum class Location : std::uint8_t { host, device };

struct Allocation {
  std::size_t size = 0;
  Location location = Location::host;
};

/// Shared virtual or unified memory. A null pointer is ignored.
void note_allocation(const void* pointer, Allocation allocation) noexcept;
void note_frees(std::span<const void* const> pointers) noexcept;
/// The one that holds the pointer. If none does, it is the host's and has no size.
Allocation allocation_at(const void* pointer);

// Buffers, images and pipes count until the program's last release of them and of their parts.

void note_memory_object(cl_mem object) noexcept;
void note_retain(cl_mem object) noexcept;
void note_release(cl_mem object) noexcept;

}  // namespace clpulse::report
