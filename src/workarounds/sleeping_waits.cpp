// For a driver whose waits spin, or must not block. The thread sleeps on the poller first. The
// driver's own wait then returns at once, and still gives the result and makes memory visible.

#include <algorithm>

#include "core/model.hpp"
#include "core/waits.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

bool share_a_context(std::span<const core::CommandRef> commands) {
  const auto context_of = [](const core::CommandRef& command) {
    return info_of<cl_context>(core::cl().clGetEventInfo, command->event, CL_EVENT_CONTEXT);
  };
  return commands.size() == 1 ||
         std::ranges::adjacent_find(commands, std::not_equal_to(), context_of) == commands.end();
}

class SleepingWaits final : public core::Workaround {
 public:
  using Workaround::Workaround;

  cl_int wait(std::span<const core::CommandRef> commands, const cl_event* events) override {
    if (!share_a_context(commands)) return CL_INVALID_CONTEXT;
    // One of them may wait, through the host, for a later one.
    const core::Queue* flushed = nullptr;
    for (const core::CommandRef& command : commands) {
      if (std::exchange(flushed, &command->queue()) == &command->queue()) continue;
      // A serialized driver may do the work in the flush, which saves a hand-over to the poller.
      if (&command == &commands.front() && !command->queue().serialized) continue;
      core::Locked state = core::lock();
      core::flush(state, command->queue(), true);
    }
    for (const core::CommandRef& command : commands) core::await_end(*command);
    return Workaround::wait(commands, events);
  }
};

}  // namespace

DriverPtr with_sleeping_waits(DriverPtr next) {
  return std::make_unique<SleepingWaits>(std::move(next));
}

}  // namespace clpulse::workarounds
