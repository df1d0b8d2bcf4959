// Fault::enqueue_blocks. The driver is serialized, so a call must not block inside it. The caller
// waits outside instead, as long as it would have in the driver.

#include "core/enqueue.hpp"
#include "core/waits.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class BlockingEnqueues final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.overtakes_blocked = true;
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    const bool whole_queue = is_marker(request.call.type) && request.wait_list.empty();
    // The driver sets a blocked command aside, and returns at once.
    if ((whole_queue || !request.wait_list.empty()) && !request.blocked()) {
      request.unlock_queue();
      for (const core::CommandRef& listed : request.wait_list) core::sleep_on(*listed);
      if (whole_queue) core::sleep_on_pending(request.queue, core::Blocked::skip);
      request.lock_queue();
    }
    return Workaround::enqueue(request);
  }
};

}  // namespace

DriverPtr with_blocking_enqueues(DriverPtr next) {
  return std::make_unique<BlockingEnqueues>(std::move(next));
}

}  // namespace clpulse::workarounds
