// The short way for a command that needs no more than a position, and a record if it has an event.
// Nearly every launch takes it, so it is inline.
#pragma once

#include "core/enqueue.hpp"
#include "core/model.hpp"

namespace clpulse::core {

/// Without memory, the event is left as one that was not seen enqueued.
void record_plain(Queue& queue, cl_event event, Position position) noexcept;

/// Makes the call through `submit()`, unless it needs core::enqueue.
[[gnu::always_inline]] inline bool enqueue_plain(const Submission& asked, const auto& submit,
                                                 cl_int& error) {
  if (asked.blocking != CL_FALSE || asked.wait_count != 0 || asked.wait_list != nullptr)
    return false;
  Queue* queue = os::per_process<Model>().queue_cache.find(asked.queue);
  if (queue == nullptr || !queue->plain.load(std::memory_order_relaxed)) return false;
  if (asked.event != nullptr && queue->flush_next_event.load(std::memory_order_relaxed))
    return false;
  const CriticalSection section;
  if (!queue->enqueue_lock.try_lock(section.thread())) return false;
  const std::unique_ptr<EnqueueLock, EnqueueLock::Unlock> held(&queue->enqueue_lock);
  if (queue->blockers.any()) return false;
  const Position position = queue->next_position();
  error = submit();
  if (error == CL_SUCCESS && asked.event != nullptr) record_plain(*queue, *asked.event, position);
  return true;
}

}  // namespace clpulse::core
