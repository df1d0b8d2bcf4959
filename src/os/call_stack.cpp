#include "os/call_stack.hpp"

#include <link.h>
#include <unwind.h>

#include <array>
#include <bit>
#include <filesystem>
#include <span>

namespace clpulse::os {
namespace {

constexpr std::size_t kMostFrames = 32;

struct Unwinding {
  std::uintptr_t anchor;
  std::size_t most;
  std::size_t count = 0;
  struct Frame {
    std::uintptr_t return_address;
    std::uintptr_t stack_pointer;  // At the call that it made.
  };
  std::array<Frame, kMostFrames> frames{};
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* data) {
  auto& unwinding = *static_cast<Unwinding*>(data);
  const Unwinding::Frame frame{_Unwind_GetIP(context), _Unwind_GetCFA(context)};
  if (frame.stack_pointer <= unwinding.anchor) return _URC_NO_REASON;
  if (frame.return_address == 0) return _URC_END_OF_STACK;
  unwinding.frames.at(unwinding.count++) = frame;
  return unwinding.count < unwinding.most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// A callee saves the return address at the top of its frame on x86, and further down elsewhere.
__attribute__((no_sanitize("address", "thread"))) const std::uintptr_t* find_slot(
    const Unwinding::Frame& frame, std::uintptr_t lowest) {
  for (std::uintptr_t at = frame.stack_pointer - sizeof at; at >= lowest; at -= sizeof at) {
    const auto* slot = std::bit_cast<const std::uintptr_t*>(at);
    if (*slot == frame.return_address) return slot;
  }
  return nullptr;
}

}  // namespace

CallStack::CallStack(const void* anchor, std::size_t most_frames) {
  Unwinding unwinding{std::bit_cast<std::uintptr_t>(anchor), std::min(most_frames, kMostFrames)};
  _Unwind_Backtrace(add_frame, &unwinding);
  // The callee's frame may lie below the anchor.
  auto lowest = std::bit_cast<std::uintptr_t>(__builtin_frame_address(0));
  constexpr std::uintptr_t kLargestFrame = 1 << 20;  // Beyond it, the caller is on another stack.
  for (const Unwinding::Frame& frame : std::span(unwinding.frames).first(unwinding.count)) {
    addresses_.push_back(frame.return_address);
    const bool adjacent = frame.stack_pointer - lowest < kLargestFrame;
    slots_.push_back(adjacent ? find_slot(frame, lowest) : nullptr);
    lowest = frame.stack_pointer;
  }
}

// Innermost first, so that each word that matches vouches for the frame of the next.
__attribute__((no_sanitize("address", "thread"))) bool CallStack::is_current() const {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i] == nullptr || *slots_[i] != addresses_[i]) return false;
  }
  return true;
}

ModuleAddress locate(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* name = nullptr;
    std::uintptr_t bias = 0;
  } search{address};
  const auto visit = [](dl_phdr_info* module, std::size_t, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD ||
          wanted.address - module->dlpi_addr - segment.p_vaddr >= segment.p_memsz) {
        continue;
      }
      wanted.name = module->dlpi_name;
      wanted.bias = module->dlpi_addr;
      return 1;
    }
    return 0;
  };
  if (dl_iterate_phdr(visit, &search) == 0) return {{}, address};
  std::error_code unknown;
  const std::filesystem::path path = *search.name != '\0'
                                         ? std::filesystem::absolute(search.name, unknown)
                                         : std::filesystem::read_symlink("/proc/self/exe", unknown);
  return {path, address - search.bias};
}

}  // namespace clpulse::os
