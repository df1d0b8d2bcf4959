#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "clpulse/error.hpp"
#include "clpulse/handle.hpp"

namespace clpulse {

namespace runtime {
struct BuiltProgram;
}

/// The compiler refused a source or its options. what() includes the log.
///
/// Thread safety: immutable.
class CLPULSE_API BuildError : public Error {
 public:
  BuildError(cl_int code, const std::string& log);

  const std::string& log() const noexcept { return *log_; }

 private:
  std::shared_ptr<const std::string> log_;  // Copying an exception must not throw.
};

/// A built program, and how it came to be. Copies share one reference to the cl_program.
///
/// Thread safety: immutable. Nothing blocks.
class CLPULSE_API Program {
 public:
  /// For clpulse's own use. Programs come from ProgramCache::build.
  CLPULSE_INTERNAL explicit Program(std::shared_ptr<const runtime::BuiltProgram> built) noexcept;
  // There is no move, so that there is no empty Program.
  Program(const Program&) = default;
  Program& operator=(const Program&) = default;

  /// Valid while a copy of this object lives. Retain it to keep it longer.
  cl_program get() const noexcept;

  /// Converts to a cl::Program, which has a reference of its own.
  template <Wraps<cl_program> T>
    requires std::constructible_from<T, cl_program, bool>
  operator T() const {
    return T(get(), true);
  }

  /// Whether it was loaded from the cache rather than compiled.
  bool cache_hit() const noexcept;
  /// The time that the compiler took, or 0 on a hit.
  double compile_time_ms() const noexcept;
  /// The size of the driver's binary in bytes, over all devices, or 0 if the driver gives none.
  std::size_t binary_size() const noexcept;
  /// The compiler's warnings. A hit has those of the build that it came from.
  const std::string& log() const noexcept;

 private:
  friend struct runtime::BuiltProgram;
  std::shared_ptr<const runtime::BuiltProgram> built_;
};

/// Builds programs from source, and keeps their binaries across runs.
///
/// An entry serves only the same source, contents of included headers, options, device and driver
/// version. A source whose includes cannot all be found is built every time. A damaged or rejected
/// binary is a miss, and an unusable store is one warning: neither throws.
///
/// Thread safety: any number of threads and processes at once.
class CLPULSE_API ProgramCache {
 public:
  /// Uses the user's store, in CLPULSE_CACHE_DIR or else under XDG_CACHE_HOME.
  ProgramCache();
  /// Uses the store in `folder`, which is created when first needed.
  explicit ProgramCache(const std::filesystem::path& folder);
  ProgramCache(const ProgramCache&) = default;
  ProgramCache& operator=(const ProgramCache&) = default;

  /// Builds for every device of the context. Blocks for the build. Throws BuildError with the
  /// compiler's log. A byte-order mark and CRLF line ends in `source` make no difference.
  Program build(Ref<cl_context> context, std::string_view source,
                std::string_view options = {}) const;
  /// Builds for one device of the context.
  Program build(Ref<cl_context> context, Ref<cl_device_id> device, std::string_view source,
                std::string_view options = {}) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace clpulse
