// Fault::kernels_need_lock.

#include "core/enqueue.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class LaunchLock final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(core::Queue& queue) override {
    queue.passes_workarounds = false;
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    std::unique_lock lock(mutex_, std::defer_lock);
    if (request.call.kernel != nullptr) lock.lock();
    return Workaround::enqueue(request);
  }

 private:
  std::mutex mutex_;
};

}  // namespace

DriverPtr with_launch_lock(DriverPtr next) { return std::make_unique<LaunchLock>(std::move(next)); }

}  // namespace clpulse::workarounds
