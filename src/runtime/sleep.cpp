#include "runtime/sleep.hpp"

#include <algorithm>
#include <condition_variable>
#include <utility>
#include <vector>

namespace clpulse::runtime {
namespace {

using namespace std::chrono_literals;

// Shared with the listeners, which may be told after the sleeper has left.
class Countdown {
 public:
  explicit Countdown(std::size_t count) : missing_(count) {}

  void count_down(bool for_all) {
    auto missing = missing_.lock();
    if (*missing == 0) return;
    *missing = for_all ? 0 : *missing - 1;
    const bool wake = *missing == 0;
    missing.unlock();
    if (wake) reached_.notify_one();
  }

  bool sleep_for(Duration time) {
    auto missing = missing_.lock();
    return reached_.wait_for(missing.native(), time, [&] { return *missing == 0; });
  }

 private:
  Guarded<std::size_t> missing_;
  std::condition_variable reached_;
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
  const Instant began = steady_now();
  if (enough()) return true;
  if (!(options.timeout > Timeout::zero()) || options.stop.stop_requested()) return false;

  const auto countdown = std::make_shared<Countdown>(count);
  Subscriptions subscriptions;
  for (Pending* event : events)
    subscriptions.add(*event, [countdown](cl_int) { countdown->count_down(false); });
  const std::stop_callback on_stop(options.stop, [&] { countdown->count_down(true); });

  // The sleeper looks for itself now and then. The engine may have stopped for exit, and it is slow
  // to find a command that was adopted after a later one of its queue.
  while (true) {
    const Timeout waited = steady_now() - began;
    const Timeout pause =
        std::min(std::clamp<Timeout>(waited / 4, 2ms, 250ms), options.timeout - waited);
    const bool reached = countdown->sleep_for(std::chrono::ceil<Duration>(pause));
    if (enough()) return true;
    if (reached || steady_now() - began >= options.timeout) return false;
  }
}

}  // namespace clpulse::runtime
