// The calling thread's return addresses. Any thread may call these.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace clpulse::os {

/// The callers of the function whose frame is at `anchor`, innermost first.
class CallStack {
 public:
  /// Unwinds, which takes some microseconds.
  CallStack(const void* anchor, std::size_t most_frames);

  const std::vector<std::uintptr_t>& return_addresses() const { return addresses_; }

  /// Whether the same callers are on the stack again. It only compares a word of each frame, and
  /// the same thread must be at the same anchor.
  bool is_current() const;

 private:
  std::vector<std::uintptr_t> addresses_;
  std::vector<const std::uintptr_t*> slots_;  // Where each address is saved.
};

/// An address as the program or library that holds it was linked.
struct ModuleAddress {
  std::string path;  ///< Empty if none holds it.
  std::uintptr_t address = 0;
};
ModuleAddress locate(std::uintptr_t address);

}  // namespace clpulse::os
