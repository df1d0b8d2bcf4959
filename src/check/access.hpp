// One command's use of some memory.
#pragma once

#include "check/footprint.hpp"
#include "check/order.hpp"

namespace clpulse::check {

struct KernelFunction;

/// What reports call a piece of memory.
struct MemoryName {
  std::string_view type = "host memory";
  unsigned number = 0;  ///< Among those of its type, from 1. Zero for the host's.
  Range range;          ///< In its address space.
};

struct Access {
  enum class Mode : std::uint8_t {
    read,
    write,
    argument,  ///< A kernel was given the memory, and may do anything with any part of it.
  };
  /// What is expected of a launch from earlier ones that were just like it.
  enum class Expected : std::uint8_t { nothing, writes_some, writes_all };

  OperationPtr operation;
  Region region;
  MemoryName memory;
  Mode mode = Mode::read;
  /// What a conflict with it is reported as.
  Kind kind = Kind::race;

  // Of an argument.

  std::shared_ptr<KernelFunction> function;
  unsigned argument = 0;
  std::uint64_t work_items = 0;
  Expected expected = Expected::nothing;
  std::uint64_t expected_unchanged = 0;  ///< As Footprint::unchanged_of_whole.
  /// Null unless the launch was observed.
  std::unique_ptr<Footprint> changed;
  /// Fine-grained memory with atomics, through which kernels may synchronize unseen.
  bool may_synchronize = false;

  bool has_changed() const { return changed != nullptr && !changed->empty(); }
  /// Whether it is known to write bytes that are known too.
  bool is_writer() const {
    return mode == Mode::write || has_changed() || expected == Expected::writes_all;
  }
};
using AccessPtr = std::shared_ptr<Access>;

}  // namespace clpulse::check
