#include "check/kernels.hpp"

#include <cstring>

namespace clpulse::check {
namespace {

std::uint64_t mixed(std::uint64_t hash, std::uint64_t value) {
  return std::rotl((hash ^ value) * 0x9E3779B97F4A7C15, 29);
}

}  // namespace

void Kernel::set_value(const MemoryMap& memory, cl_uint index, std::size_t size,
                       const void* value) {
  if (index >= arguments.size()) return;
  KernelArgument& argument = arguments[index] = {.hash = size};
  if (value == nullptr) return;
  const void* handle = nullptr;
  if (size == sizeof handle && !function->parameter(index).is_value)
    std::memcpy(static_cast<void*>(&handle), value, size);
  argument.object = memory.object(handle);
  argument.hash = argument.object != nullptr
                      ? argument.object->region.bytes()
                      : std::hash<std::string_view>()({static_cast<const char*>(value), size});
  argument.is_unknown_memory =
      handle != nullptr && argument.object == nullptr && !function->parameter(index).name.empty();
}

void Kernel::set_pointer(const MemoryMap& memory, cl_uint index, const void* pointer) {
  if (index >= arguments.size()) return;
  KernelArgument& argument = arguments[index] = {.allocation = memory.allocation_at(pointer)};
  if (argument.allocation != nullptr) {
    const Range range = argument.allocation->name.range;
    argument.hash = mixed(range.size(), address_of(pointer) - range.begin);
  } else if (pointer != nullptr) {
    follows_pointers = true;  // It is any of the host's memory.
  }
}

Launch::Launch(const Kernel& its_kernel, const Operands& range) : kernel(&its_kernel) {
  for (const KernelArgument& argument : kernel->arguments)
    signature = mixed(signature + 1, argument.hash);
  for (cl_uint i = 0; i < std::min<cl_uint>(range.dimensions, 3); ++i) {
    if (range.global_size != nullptr) work_items *= range.global_size[i];
    for (const std::size_t* sizes : {range.global_offset, range.global_size, range.local_size})
      signature = mixed(signature + 1, sizes != nullptr ? sizes[i] : 0);
  }
}

}  // namespace clpulse::check
