// clFinish, clWaitForEvents and clFlush. A wait has three steps: sleep on the engine if that is
// wanted; make the driver's own call, which gives the result and makes memory visible; then cover
// the callbacks.

#include "layer/waits.hpp"

#include <algorithm>

#include "layer/check.hpp"
#include "layer/enqueue.hpp"
#include "layer/failures.hpp"
#include "layer/flush.hpp"
#include "layer/placement.hpp"
#include "layer/plain_queue.hpp"
#include "layer/profiling.hpp"
#include "layer/recent.hpp"

namespace clpulse::layer {
namespace {

bool is_confined(const Queue* queue) { return queue != nullptr && queue->quirks().confined(); }

void sleep_on(cl_event event, const Located& located) {
  if (located.record != nullptr && is_confined(located.queue.get())) {
    sleep_until_recorded_end(*located.record);
  } else {
    lifecycle().sleep_on(event, located.placement);
  }
}

// After a failure, commands ahead of this one may still be pending.
void cover_event(cl_event event, const Located& located, Ticket began, bool succeeded) {
  engine().cover({.began = began,
                  .queue = located.placement.queue,
                  .event = event,
                  .order = succeeded ? located.placement.order : std::nullopt,
                  .skips_gated = located.placement.leaky_gates});
}

bool share_a_context(std::span<const cl_event> events) {
  const auto context_of = [](cl_event event) {
    return info_of<cl_context>(driver().clGetEventInfo, event, CL_EVENT_CONTEXT);
  };
  if (events.size() == 1) return true;
  cl_context first = context_of(events[0]);
  return std::ranges::all_of(events, [&](cl_event event) { return context_of(event) == first; });
}

cl_int wait_for_events(cl_uint count, const cl_event* list) {
  if (count == 0 || list == nullptr) return driver().clWaitForEvents(count, list);
  const std::span events(list, count);
  poller::this_thread().is_client = true;
  if (!engine().used() && !Records::any() && !any_upstream() && !settings().sleep_waits) {
    const cl_int error = driver().clWaitForEvents(count, list);
    FailureGuard::on_wait_ended();
    return error;
  }
  std::vector<Located> all;
  all.reserve(count);
  for (cl_event event : events) {
    if (all.emplace_back(locate(event)).error != CL_SUCCESS) return all.back().error;
  }
  if (!share_a_context(events)) return CL_INVALID_CONTEXT;

  note_blocking_call("clWaitForEvents");
  bool sleep = false;
  for (const Located& located : all) {
    if (located.queue != nullptr) flush_as_program(*located.queue, false);
    sleep =
        sleep || (located.queue != nullptr ? sleeps(*located.queue)
                                           : settings().sleep_waits || located.record != nullptr);
  }
  if (settings().check) note_program_wait(nullptr, events);
  const Ticket began = engine().now();
  if (sleep) {
    if (count > 1) flush_queues_of(events);
    for (cl_uint i = 0; i < count; ++i) sleep_on(events[i], all[i]);
  }
  const cl_int error = driver().clWaitForEvents(count, list);
  if (error == CL_SUCCESS || error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
    for (cl_uint i = 0; i < count; ++i) {
      // A driver may give up at the first failure, and leave the others pending.
      if (error != CL_SUCCESS && poller::status_of(driver(), events[i]) > CL_COMPLETE) continue;
      cover_event(events[i], all[i], began, error == CL_SUCCESS);
    }
  }
  FailureGuard::on_wait_ended();
  return error;
}

// The driver's clFinish would also wait for what others enqueued during the sleep, which may be
// gated. It is still made when there is no such work, since some drivers print only there.
cl_int finish_by_event(Queue& queue) {
  if (is_confined(&queue) && queue.seen_created() && !engine().stopped()) {
    const Ticket newest = queue.newest;
    sleep_on_pending(queue, Gated::include);
    // Where clFinish waits for gates, a command that slipped in would block the driver thread.
    const bool safe = queue.quirks().overtakes_gates && queue.newest == newest;
    return safe ? driver().clFinish(queue.handle) : CL_SUCCESS;
  }
  cl_event marker = enqueue_own_marker(queue);
  if (marker == nullptr) return driver().clFinish(queue.handle);
  const Located located = locate(marker);
  if (sleeps(queue)) lifecycle().sleep_on(marker, located.placement);
  const bool complete = driver().clWaitForEvents(1, &marker) == CL_SUCCESS;
  driver().clReleaseEvent(marker);
  const bool overtaken = queue.seen_created() && queue.newest != located.placement.order;
  return complete && overtaken ? CL_SUCCESS : driver().clFinish(queue.handle);
}

cl_int finish(cl_command_queue handle) {
  poller::this_thread().is_client = true;
  const std::shared_ptr<Queue> queue = queue_for(handle);
  if (queue == nullptr) return driver().clFinish(handle);
  note_blocking_call("clFinish");
  flush_as_program(*queue, false);
  if (settings().check) note_program_wait(queue.get(), {});
  const Ticket began = engine().now();
  const Ticket newest = queue->newest;
  const cl_int error = waits_by_event(*queue) ? finish_by_event(*queue) : driver().clFinish(handle);
  if (error != CL_SUCCESS) return error;
  engine().cover({.began = began, .queue = handle});
  if (queue->profiling && (queue->newest == newest || waits_by_event(*queue)))
    forget_last_work(*queue);
  FailureGuard::on_queue_finished(*queue);
  return CL_SUCCESS;
}

cl_int flush(cl_command_queue handle) {
  if (const PlainQueue* plain = plain_queue(handle)) return flush_as_program(*plain->queue, true);
  const std::shared_ptr<Queue> queue = known_queue(handle);
  return queue != nullptr ? flush_as_program(*queue, true) : driver().clFlush(handle);
}

}  // namespace

bool sleeps(const Queue& queue) { return is_confined(&queue) || settings().sleep_waits; }

void sleep_until_recorded_end(Record& record) {
  if (Records().progress(record).ended()) return;
  lifecycle().prepare();
  engine().await_sighting(record.event, placement_of(record));
}

void sleep_on_pending(const Queue& queue, Gated gated) {
  std::vector<RecordPtr> pending;
  {
    Records records;
    records.for_each_pending([&](const RecordPtr& record) {
      if (record->queue.get() != &queue || (gated == Gated::skip && records.gated(*record))) return;
      pending.push_back(record);
    });
  }
  // The newest first: the others have then usually ended.
  std::for_each(pending.rbegin(), pending.rend(),
                [](const RecordPtr& record) { sleep_until_recorded_end(*record); });
}

void flush_queues_of(std::span<const cl_event> events) {
  cl_command_queue last = nullptr;
  for (cl_event event : events) {
    const Located located = locate(event);
    if (located.queue == nullptr || located.queue->handle == last) continue;
    if (poller::status_of(driver(), event) <= CL_COMPLETE) continue;
    flush_for_progress(last = located.queue->handle);
  }
}

cl_int finish_transfer(const Queue& queue, cl_event event) {
  if (sleeps(queue)) sleep_on(event, locate(event));
  const cl_int error = driver().clWaitForEvents(1, &event);
  FailureGuard::on_wait_ended();
  return error;
}

void cover_transfer(const Queue& queue, std::span<const cl_event> wait_list, Ticket began,
                    bool succeeded) {
  if (!engine().used()) return;
  if (queue.in_order && succeeded) {
    engine().cover(
        {.began = began, .queue = queue.handle, .skips_gated = queue.quirks().overtakes_gates});
  }
  for (cl_event event : wait_list) {
    const cl_int status = poller::status_of(driver(), event);
    if (status <= CL_COMPLETE) cover_event(event, locate(event), began, status == CL_COMPLETE);
  }
}

void hook_waits(Driver& table) {
  table.clWaitForEvents = boundary<wait_for_events>;
  table.clFinish = boundary<finish>;
  table.clFlush = boundary<flush>;
}

}  // namespace clpulse::layer
