// Fault::destroys_early. The command that let the buffer go is one of those still running, so the
// destructor callback goes behind the callbacks of each queue's running command. With
// Fault::destroys_at_release it may be any that the driver has been given.

#include <array>

#include "core/model.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

// The search is bounded, so that a release does not cost more as pending work grows.
constexpr int kMostSearched = 64;

poller::Watch* running_with_callback(const poller::Track& track) {
  poller::Watch* head = track.pending.front();
  return head != nullptr && head->status == CL_RUNNING && head->undelivered != 0 ? head : nullptr;
}

poller::Watch* newest_with_callback(const poller::Track& track) {
  poller::Watch* watch = track.in_order && track.callbacks != 0 ? track.pending.back() : nullptr;
  for (int left = kMostSearched; watch != nullptr && left != 0; --left) {
    if (watch->undelivered != 0 && watch->placement != core::Placement::out_of_turn) return watch;
    watch = track.pending.before(*watch);
  }
  return nullptr;
}

class EarlyDestructors final : public core::Workaround {
 public:
  EarlyDestructors(DriverPtr next, bool at_release)
      : Workaround(std::move(next)), at_release_(at_release) {}

  void destroyed(const std::function<void()>& callback, core::Caller caller) override {
    if (caller == core::Caller::program && !at_release_) return callback();
    // It is called when the last share has gone.
    using Share = std::shared_ptr<void>;
    const Share share(nullptr, [callback](void*) { callback(); });
    const auto drop = [](cl_event, cl_int, void* data) { delete static_cast<Share*>(data); };
    std::array<poller::Track*, 128> tracks{};
    core::Locked state = core::lock();
    for (poller::Track* track : std::span(tracks).first(state->ledger.polled_tracks(tracks))) {
      poller::Watch* last =
          at_release_ ? newest_with_callback(*track) : running_with_callback(*track);
      if (last == nullptr) continue;
      auto* another = new (std::nothrow) Share(share);
      if (another != nullptr &&
          core::engine().add_callback(state, *last, {drop, another}) != CL_SUCCESS) {
        delete another;
      }
    }
    core::engine().alert_and_unlock(state);
  }

 private:
  const bool at_release_;
};

}  // namespace

DriverPtr with_early_destructors(DriverPtr next, bool at_release) {
  return std::make_unique<EarlyDestructors>(std::move(next), at_release);
}

}  // namespace clpulse::workarounds
