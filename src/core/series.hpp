// A series is a launch with a record, and the launches straight after it that share that record.
// The reports must see each launch end, and a record for each would double the cost of a tiny one.
//
// Only a launch that nothing can refer to or wait for joins a series: it has no event and no wait
// list, on an in-order queue whose driver and clock need no help. The poller watches the first.
// When that has ended, the first follower still pending is given a record, and leads the rest.
#pragma once

#include "core/enqueue.hpp"
#include "core/model.hpp"

namespace clpulse::core {

inline bool suits_series(const Queue& queue) {
  return queue.ordered && queue.profiling && !queue.blockers.any() &&
         queue.device.load()->clock.trust() == DeviceClock::Trust::trusted;
}

/// Lets later launches follow the request's command, if they may. Its enqueue_lock is held.
void begin_series(Locked& state, Enqueue& request);

/// Without memory, the launch is never seen to end.
void add_follower(Queue& queue, const Follower& follower) noexcept;

/// Launches a kernel as a follower. It is false, and does nothing, if the queue has no open series
/// or `describe(queue)` is false. Both functions run under the enqueue_lock; `submit()` makes the
/// driver's call for the follower's event, and is true if that succeeded.
[[gnu::always_inline]] inline bool join_series(cl_command_queue handle, Follower& follower,
                                               const auto& describe, const auto& submit) {
  Queue* queue = os::per_process<Model>().queue_cache.find(handle);
  const auto is_open = [&] {
    const Position last = queue->series_last.load(std::memory_order_relaxed);
    return last != Position::none && last == queue->newest.load(std::memory_order_relaxed);
  };
  if (queue == nullptr || !is_open()) return false;
  const CriticalSection section;
  if (!queue->enqueue_lock.try_lock(section.thread())) return false;
  const std::unique_ptr<EnqueueLock, EnqueueLock::Unlock> held(&queue->enqueue_lock);
  if (!is_open() || !suits_series(*queue) || !describe(*queue)) return false;
  follower.position = queue->next_position();
  if (submit()) add_follower(*queue, follower);
  return true;
}

/// For the polling thread, as it sees the command end. No launch can follow it afterwards.
std::vector<Follower> take_followers(Locked& state, Command& first);
/// Then, once the observers know of that end and with no lock held.
void settle_followers(Command& first, cl_int status, std::vector<Follower> followers);

}  // namespace clpulse::core
