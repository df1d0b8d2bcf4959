#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "clpulse/execution_profile.hpp"
#include "clpulse/program_cache.hpp"
#include "clpulse/queue.hpp"
#include "clpulse/space.hpp"

namespace cl {
struct LocalSpaceArg;
}

namespace clpulse {

/// One argument of a kernel: a memory object (which it does not retain), a size of local memory,
/// or a number, vector or struct (which it copies).
///
/// Thread safety: a plain value.
class KernelArgument {
 public:
  template <typename T>
  KernelArgument(const T& value) {
    if constexpr (std::convertible_to<T, Ref<cl_mem>>) {
      memory_ = Ref<cl_mem>(value).get();
    } else if constexpr (std::same_as<T, cl::LocalSpaceArg>) {
      local_bytes_ = value.size_;
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                    "set a sampler or an SVM pointer on the kernel itself");
      bytes_.assign(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }

  /// The same as cl::Local(bytes).
  static KernelArgument local(std::size_t bytes) {
    KernelArgument argument;
    argument.local_bytes_ = bytes;
    return argument;
  }

  /// A value of a type that is known only at run time.
  static KernelArgument bytes(const void* value, std::size_t size) {
    KernelArgument argument;
    argument.bytes_.assign(static_cast<const char*>(value), size);
    return argument;
  }

 private:
  friend class Profiler;
  KernelArgument() = default;
  std::optional<cl_mem> memory_;
  std::size_t local_bytes_ = 0;
  std::string bytes_;
};

/// A profile, and what an ExecutionProfile has no place for.
///
/// Thread safety: a plain value.
struct ProfileResult {
  ExecutionProfile profile;
  std::int64_t upload_time_ns = 0;
  /// The least exact source among the steps' times.
  TimeSource source = TimeSource::driver;

  bool operator==(const ProfileResult&) const = default;
};

/// Describes a span of work on a queue, step by step, and then profiles it. Because the
/// description comes first, a stored profile of the same work can be had without running it.
///
/// It retains the queue, kernels and memory objects. Host memory must last until the last run.
///
/// Thread safety: one thread at a time, which also has the kernels to itself during a run. Only
/// `run` and `recall_or_run` block.
class CLPULSE_API Profiler {
 public:
  enum class Phase { upload, compute, download };

  /// `program` gives the fields about compilation and size, and the store for profiles.
  Profiler(const Queue& queue, const Program& program);
  /// Leaves those fields at zero, and stores nothing.
  explicit Profiler(const Queue& queue);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  Profiler& upload(Ref<cl_mem> buffer, const void* from, std::size_t bytes, std::size_t offset = 0);
  /// `arguments` are all of the kernel's, or none to use those that it has when it runs.
  Profiler& launch(Ref<cl_kernel> kernel, const Range& global, const Range& local = {},
                   const std::vector<KernelArgument>& arguments = {});
  Profiler& download(Ref<cl_mem> buffer, void* to, std::size_t bytes, std::size_t offset = 0);
  /// Any other work, which `work` enqueues on the queue. It is timed between two markers, so the
  /// host's time in `work` counts too. `description` must change whenever the work does.
  Profiler& step(Phase phase, std::string_view description, std::function<void()> work);

  /// Waits for what is on the queue, runs each step once and to its end, and stores the result
  /// for recall_or_run. Throws Error if a step is refused or fails.
  ProfileResult run();

  /// The stored result of the same program, device and steps, with `profile_cache_hit` set; then
  /// nothing runs, and no buffer or host memory changes. If there is none, run().
  ///
  /// Buffers count by their size, not their contents. Throws Error if the steps cannot be told
  /// from others: with no program, a kernel of another program, or a launch without its arguments.
  ProfileResult recall_or_run();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace clpulse
