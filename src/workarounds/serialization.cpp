// For drivers that are not thread-safe: one call at a time on their objects. Callbacks that the
// driver makes during a call run afterwards, on the calling thread.

#include <mutex>

#include "core/enqueue.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::workarounds {
namespace {

using core::CriticalSection;

struct DriverMutex : std::recursive_mutex {};

void call_alone(FunctionRef<void()> call) {
  const CriticalSection section;
  const os::NoCancellation no_cancellation;
  std::unique_lock<std::recursive_mutex> alone(os::per_process<DriverMutex>(), std::defer_lock);
  lock_after_spinning(alone);
  call();
}

class Serialization final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.serialized = queue.keeps_handle = true;
    queue.hints_allowed = false;
    queue.early_query = core::Queue::EarlyQuery::never;
    if (core::Device* device = queue.device) {
      device->clock.distrust(core::DeviceClock::Trust::suspect);
      device->clock.probed = true;  // The probe's commands would go past the workarounds.
    }
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    // Its record keeps the queue, and has it flushed when the user event is set.
    request.follow |= !request.runs_in_call && request.blocked();
    return Workaround::enqueue(request);
  }

  // The waits above have let the work end. A blocked command that slipped in meanwhile would keep
  // every thread out of the driver.
  cl_int finish(core::Queue& queue) override {
    const CriticalSection section;
    if (!queue.enqueue_lock.try_lock(section.thread())) return CL_SUCCESS;
    const std::unique_ptr<core::EnqueueLock, core::EnqueueLock::Unlock> held(&queue.enqueue_lock);
    return queue.blockers.any() ? CL_SUCCESS : Workaround::finish(queue);
  }
};

}  // namespace

DriverPtr with_serialization(DriverPtr next, cl_context context) {
  os::per_process<DriverMutex>();  // So that no later call has to allocate.
  add_call_wrapper(context, call_alone);
  return std::make_unique<Serialization>(std::move(next));
}

}  // namespace clpulse::workarounds
