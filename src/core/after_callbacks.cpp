#include "core/after_callbacks.hpp"

#include <condition_variable>
#include <deque>

#include "core/model.hpp"
#include "os/message.hpp"

namespace clpulse::core {
namespace {

using Search = poller::Engine::Search;
/// It is told whether the callbacks returned in time.
using DeferredWork = std::function<void(bool drained)>;

// Exit goes on when none of the work has returned for this long.
constexpr Duration kPatienceAtExit = std::chrono::seconds(1);

thread_local bool runs_deferred_work = false;

struct Deferred {
  /// An entry stays until it has returned, so there is a thread exactly while there is an entry.
  Guarded<std::deque<DeferredWork>> waiting;
  std::condition_variable returned;
  std::atomic<bool> any = false;
};

void run_deferred(Deferred& self) {
  runs_deferred_work = true;
  auto waiting = self.waiting.lock();
  // One drain serves all that are there, or they would wait for ever newer callbacks.
  while (std::size_t count = waiting->size()) {
    waiting.unlock();
    Locked state = lock();
    const bool drained = engine().drain_due(state, Search::bounded);
    state.unlock();
    waiting.lock();
    for (; count != 0; --count) {
      const DeferredWork work = std::move(waiting->front());
      waiting.unlock();
      work(drained);
      waiting.lock();
      waiting->pop_front();
      self.any = !waiting->empty();
      self.returned.notify_all();
    }
  }
}

// False if there is no memory or thread for it.
bool defer(DeferredWork work) noexcept try {
  auto& self = os::per_process<Deferred>();
  auto waiting = self.waiting.lock();
  waiting->push_back(std::move(work));
  if (waiting->size() == 1 && !os::start_thread("clpulse", [&self] { run_deferred(self); })) {
    waiting->pop_back();
  }
  return self.any = !waiting->empty();
} catch (const std::bad_alloc&) {
  return false;
}

// The callback may be waiting for the work that it set off, which is behind it in its lane. So the
// work is also deferred, which gives up in the end. Whichever comes first runs it.
bool follow_own_lane(const std::function<void()>& work, Command& command) try {
  struct Once {
    std::function<void()> work;
    std::atomic<bool> begun = false;
  };
  const auto once = std::make_shared<Once>();
  once->work = work;
  auto for_lane = std::make_unique<std::shared_ptr<Once>>(once);
  const auto in_lane = [](cl_event, cl_int, void* data) {
    const std::unique_ptr<std::shared_ptr<Once>> own(static_cast<std::shared_ptr<Once>*>(data));
    if (!(*own)->begun.exchange(true)) (*own)->work();
  };
  DeferredWork fallback = [once](bool drained) {
    if (once->begun.exchange(true)) return;
    static std::atomic<bool> warned = false;
    if (!drained && !warned.exchange(true)) {
      say("a callback released an object and did not return, perhaps because it waits for that "
          "object's destructor callback, which now runs ahead of its turn.");
    }
    once->work();
  };

  Locked state = lock();
  const Queue& queue = command.queue();
  const bool more_due = queue.in_order ? !queue.lane_calls.empty() : command.undelivered > 1;
  if (!command.ended() || !more_due || queue.lane_of(command) == poller::Lane::stalled)
    return false;
  state->ledger.follow_lane(command, {in_lane, for_lane.get()});
  std::ignore = for_lane.release();
  state.unlock();
  defer(std::move(fallback));
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

void run_after_due_callbacks(const std::function<void()>& work, Caller caller) {
  const poller::ThisThread& self = poller::this_thread();
  if (self.call != nullptr) {
    if (!follow_own_lane(work, static_cast<Command&>(*self.call->watch))) work();
    return;
  }
  bool drained = false;
  if (!self.is_ours && caller == Caller::program) {
    Locked state = lock();
    if (!engine().drain_due(state, Search::bounded)) engine().warn_of_giving_up(state);
    drained = true;
  } else if (!self.is_ours && !os::per_process<Deferred>().any) {
    Locked state = lock();
    drained = engine().drain_due(state, Search::bounded, kLongestHoldUp);
  }
  if (drained || !defer([work](bool) { work(); })) work();
}

void await_deferred_work_briefly() {
  auto& self = os::per_process<Deferred>();
  if (!self.any || runs_deferred_work || poller::this_thread().is_ours) return;
  auto waiting = self.waiting.lock();
  self.returned.wait_for(waiting.native(), kLongestHoldUp, [&] { return waiting->empty(); });
}

void await_deferred_work() {
  if (runs_deferred_work) return;
  auto& self = os::per_process<Deferred>();
  auto waiting = self.waiting.lock();
  while (!waiting->empty() &&
         self.returned.wait_for(waiting.native(), kPatienceAtExit) == std::cv_status::no_timeout) {
  }
}

}  // namespace clpulse::core
