#include "runtime/sleep.hpp"

#include <algorithm>
#include <condition_variable>
#include <utility>
#include <vector>

namespace clpulse::runtime {
namespace {

using namespace std::chrono_literals;

// Shared with the listeners, which may ring after the sleeper has left.
class Bell {
 public:
  explicit Bell(std::size_t count) : missing_(count) {}

  void ring(bool for_all) {
    auto missing = missing_.lock();
    if (*missing == 0) return;
    *missing = for_all ? 0 : *missing - 1;
    const bool wake = *missing == 0;
    missing.unlock();
    if (wake) rung_.notify_one();
  }

  bool sleep_for(poller::Duration time) {
    auto missing = missing_.lock();
    return rung_.wait_for(missing.native(), time, [&] { return *missing == 0; });
  }

 private:
  Guarded<std::size_t> missing_;
  std::condition_variable rung_;
};

// Takes its listeners away again, so that time-outs leave nothing behind.
class Subscriptions {
 public:
  Subscriptions() = default;
  Subscriptions(const Subscriptions&) = delete;
  Subscriptions& operator=(const Subscriptions&) = delete;
  ~Subscriptions() {
    for (const auto& [event, id] : ids_) event->unlisten(id);
  }

  void add(Pending& event, Pending::Listener listener) {
    ids_.emplace_back(&event, event.listen(std::move(listener)));
  }

 private:
  std::vector<std::pair<Pending*, Pending::ListenerId>> ids_;
};

}  // namespace

bool sleep_until_ended(std::span<Pending* const> events, std::size_t count,
                       const WaitOptions& options) {
  const auto enough = [&] {
    const auto ended = [](Pending* event) { return event->poll() <= CL_COMPLETE; };
    return std::cmp_greater_equal(std::ranges::count_if(events, ended), count);
  };
  const poller::Instant began = poller::steady_now();
  if (enough()) return true;
  if (!(options.timeout > Timeout::zero()) || options.stop.stop_requested()) return false;

  const auto bell = std::make_shared<Bell>(count);
  Subscriptions subscriptions;
  for (Pending* event : events) subscriptions.add(*event, [bell](cl_int) { bell->ring(false); });
  const std::stop_callback on_stop(options.stop, [&] { bell->ring(true); });

  // The sleeper looks for itself now and then. The engine may have stopped for exit, and it is slow
  // to find a command that was adopted after a later one of its queue.
  while (true) {
    const Timeout waited = poller::steady_now() - began;
    const Timeout pause =
        std::min(std::clamp<Timeout>(waited / 4, 2ms, 250ms), options.timeout - waited);
    const bool rung = bell->sleep_for(std::chrono::ceil<poller::Duration>(pause));
    if (enough()) return true;
    if (rung || poller::steady_now() - began >= options.timeout) return false;
  }
}

}  // namespace clpulse::runtime
