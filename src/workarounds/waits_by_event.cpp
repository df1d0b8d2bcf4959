// Turns clFinish and blocking transfers into waits on an event: for Fault::waits_end_early, and so
// that they can sleep.

#include "core/enqueue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class WaitsByEvent final : public core::Workaround {
 public:
  using Workaround::Workaround;

  cl_int enqueue(core::Enqueue& request) override {
    request.submission.blocking = CL_FALSE;
    return Workaround::enqueue(request);
  }

  // The driver's clFinish would also wait for what others enqueued meanwhile, which may be blocked.
  // It is still made when there is no such work, since some drivers print only there.
  cl_int finish(core::Queue& queue) override {
    core::CommandRef marker;
    core::enqueue_marker(queue, core::Origin::internal, nullptr, marker);
    if (!marker) return Workaround::finish(queue);
    const bool complete = wait({&marker, 1}, &marker->event) == CL_SUCCESS;
    const bool overtaken = queue.newest.load() != marker->position;
    return complete && overtaken ? CL_SUCCESS : Workaround::finish(queue);
  }
};

}  // namespace

DriverPtr with_waits_by_event(DriverPtr next) {
  return std::make_unique<WaitsByEvent>(std::move(next));
}

}  // namespace clpulse::workarounds
