// Fault::works_in_batches. Within a batch, a marker or a transfer can read complete ahead of
// earlier commands, and a blocked command keeps them from completing. So each of those begins a new
// batch. Any command can do so if something waits for it, and its callbacks then keep their turn.

#include "core/enqueue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class SeparateBatches final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.passes_workarounds = false;
    queue.never_overtakes = true;
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    if (is_marker(request.call.type) || request.call.asked.blocking != CL_FALSE ||
        (!request.wait_list.empty() && request.blocked())) {
      core::Locked state = core::lock();
      core::flush(state, request.queue, true);
    }
    return Workaround::enqueue(request);
  }
};

}  // namespace

DriverPtr with_separate_batches(DriverPtr next) {
  return std::make_unique<SeparateBatches>(std::move(next));
}

}  // namespace clpulse::workarounds
