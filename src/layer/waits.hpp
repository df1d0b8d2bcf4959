#pragma once

#include <span>

#include "layer/record.hpp"

namespace clpulse::layer {

/// Whether waits on this queue sleep on the engine, rather than in the driver.
bool sleeps(const Queue& queue);

/// Whether clFinish and blocking transfers on this queue become waits on an event.
inline bool waits_by_event(const Queue& queue) {
  return sleeps(queue) || queue.quirks().works_in_batches;
}

/// Sleeps until the engine has told a watched record, or the hook a user event's, of its end.
void sleep_until_recorded_end(Record& record);

enum class Gated { skip, include };
/// Sleeps until the queue's recorded commands have ended.
void sleep_on_pending(const Queue& queue, Gated gated);

/// Flushes the events' queues for the layer's own purposes.
void flush_queues_of(std::span<const cl_event> events);

/// The wait of a blocking transfer that was submitted as a non-blocking one. Returns its result.
cl_int finish_transfer(const Queue& queue, cl_event event);
/// Covers the callbacks of what a blocking transfer waited for.
void cover_transfer(const Queue& queue, std::span<const cl_event> wait_list, Ticket began,
                    bool succeeded);

}  // namespace clpulse::layer
