// Building a program, through the store or past it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cache/store.hpp"
#include "clpulse/program_cache.hpp"
#include "runtime/owned.hpp"

namespace clpulse::runtime {

/// What a Program points to.
struct BuiltProgram {
  Owned<cl_program> program;
  store::Store store;
  std::optional<store::Key> source_key;
  bool cache_hit = false;
  double compile_time_ms = 0;
  std::size_t binary_size = 0;
  std::string log;

  static const BuiltProgram& of(const Program& program) { return *program.built_; }
};

/// Compiles without the store. It spares a program that is used once the fetching of its binary,
/// which on POCL is a further compilation of every kernel. Throws BuildError.
Owned<cl_program> compile(cl_context context, std::span<const cl_device_id> devices,
                          std::string_view source, std::string_view options);

/// In the order of `devices`. One that the driver does not give is empty.
std::vector<std::string> fetch_binaries(cl_program program, std::span<const cl_device_id> devices);

/// ProgramCache::build, on any store.
Program build_cached(const store::Store& store, cl_context context,
                     std::span<const cl_device_id> devices, std::string_view source,
                     std::string_view options);

}  // namespace clpulse::runtime
