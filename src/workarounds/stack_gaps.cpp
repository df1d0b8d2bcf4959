// Fault::writes_to_old_frames. A request to the server lives on its caller's stack, and the thread
// that sends it stores a timestamp there afterwards, perhaps when the call has returned. So calls
// are made below a gap, where the frames of ours and the program's do not reach. The store comes
// before the next request is sent, and the gap changes after each one, so that it misses the next
// calls too.

#include <alloca.h>

#include <algorithm>

#include "core/critical_section.hpp"
#include "os/clock.hpp"
#include "os/thread.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::workarounds {
namespace {

// Calls go to the middle of the thread's stack, and not a fixed way down: the caller may be a fiber
// whose stack is a local array, with other live frames below it.
constexpr std::size_t kLeastStack = 1 << 20;
constexpr std::size_t kMostStackUsed = 8 << 20;  // A stack may have no limit.
constexpr std::size_t kDepths = 8;
constexpr std::size_t kStep = 16 << 10;  // More than a call's own frames.
// No call that was quicker has heard from the server.
constexpr Duration kShortestRequest = std::chrono::microseconds(10);

thread_local std::size_t requests = 0;

[[gnu::noinline]] std::size_t current_gap() {
  const os::StackBounds stack = os::stack_bounds();
  if (stack.size < kLeastStack) return 0;
  const std::uintptr_t top = stack.lowest + stack.size;
  const std::uintptr_t middle = top - std::min(stack.size, kMostStackUsed) / 2;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return here > middle && here < top ? here - middle + requests % kDepths * kStep : 0;
}

[[gnu::noinline]] void call_below_gap(FunctionRef<void()> call) {
  void* gap = alloca(current_gap());
  call();
  asm volatile("" : : "r"(gap));  // Or the compiler would drop it.
}

void make_driver_call(FunctionRef<void()> call) {
  const core::CriticalSection section;  // The program's callbacks run after it, above the gap.
  call_with_stack_gap(call);
}

class StackGaps final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void run_apart(FunctionRef<void()> work) override { call_with_stack_gap(work); }
};

}  // namespace

void call_with_stack_gap(FunctionRef<void()> call) {
  const Instant began = steady_now();
  call_below_gap(call);
  if (steady_now() - began >= kShortestRequest) ++requests;
}

DriverPtr with_stack_gaps(DriverPtr next, cl_context context) {
  add_call_wrapper(context, make_driver_call);
  return std::make_unique<StackGaps>(std::move(next));
}

}  // namespace clpulse::workarounds
