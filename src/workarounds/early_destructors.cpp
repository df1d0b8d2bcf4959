// Fault::destroys_early. The command that let the buffer go is one of those still running, so the
// destructor callback goes behind the callbacks of each queue's running command.

#include <array>

#include "core/model.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

class EarlyDestructors final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void destroyed(const std::function<void()>& callback) override {
    // It is called when the last share has gone.
    using Share = std::shared_ptr<void>;
    const Share share(nullptr, [callback](void*) { callback(); });
    const auto drop = [](cl_event, cl_int, void* data) { delete static_cast<Share*>(data); };
    std::array<poller::Track*, 128> tracks{};
    core::Locked state = core::lock();
    for (poller::Track* track : std::span(tracks).first(state->ledger.polled_tracks(tracks))) {
      poller::Watch* head = track->pending.front();
      if (head == nullptr || head->status != CL_RUNNING || head->undelivered == 0) continue;
      auto* another = new (std::nothrow) Share(share);
      if (another != nullptr &&
          core::engine().add_callback(state, *head, {drop, another}) != CL_SUCCESS) {
        delete another;
      }
    }
    core::engine().alert_and_unlock(state);
  }
};

}  // namespace

DriverPtr with_early_destructors(DriverPtr next) {
  return std::make_unique<EarlyDestructors>(std::move(next));
}

}  // namespace clpulse::workarounds
