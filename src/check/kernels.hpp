// The arguments of each kernel object, and the launches recorded in each command buffer.
#pragma once

#include "check/kernel_function.hpp"
#include "check/memory.hpp"

namespace clpulse::check {

struct KernelArgument {
  MemoryObjectPtr object;
  AllocationPtr allocation;  ///< For a pointer.
  /// Of a value's bytes, or of the size of the memory and the pointer's offset in it.
  std::uint64_t hash = 0;
  bool is_unknown_memory = false;
};

struct Kernel {
  std::shared_ptr<KernelFunction> function;
  std::vector<KernelArgument> arguments;
  /// It can reach memory that is not among its arguments.
  bool follows_pointers = false;

  void set_value(const MemoryMap& memory, cl_uint index, std::size_t size, const void* value);
  void set_pointer(const MemoryMap& memory, cl_uint index, const void* pointer);
};

/// A kernel with the arguments and the range that it is to run with.
struct Launch {
  Launch(const Kernel& its_kernel, const Operands& range);

  const Kernel* kernel;
  std::uint64_t work_items = 1;
  /// Equal for launches that differ only in which memory they are given.
  std::uint64_t signature = 0;
};

struct RecordedLaunch {
  std::unique_ptr<Kernel> kernel;
  Launch launch;
};

/// An entry is replaced when its handle is used again.
struct Kernels {
  std::unordered_map<cl_program, std::map<std::string, std::shared_ptr<KernelFunction>>> functions;
  std::unordered_map<cl_kernel, Kernel> objects;
  std::unordered_map<const void*, std::vector<RecordedLaunch>> command_buffers;
  /// False once the program can put other commands in one, or change those that are there.
  bool knows_command_buffers = true;

  Kernel* find(cl_kernel handle) {
    const auto found = objects.find(handle);
    return found != objects.end() ? &found->second : nullptr;
  }
};

}  // namespace clpulse::check
