#include "layer/flush.hpp"

#include <algorithm>

#include "layer/check.hpp"
#include "layer/record.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> upstream_seen = false;

// This driver's flush would spin on a gate, so it is asked for just the commands that can end.
cl_int run_what_can_run(const Queue& queue) {
  std::vector<RecordPtr> free;
  {
    Records records;
    records.for_each_pending([&](const RecordPtr& record) {
      if (record->queue.get() == &queue && !records.gated(*record)) free.push_back(record);
    });
  }
  for (const RecordPtr& record : free) driver().clWaitForEvents(1, &record->event);
  return CL_SUCCESS;
}

cl_int flush_one(const Queue& queue) {
  return queue.quirks().runs_inside_waits ? run_what_can_run(queue)
                                          : driver().clFlush(queue.handle);
}

void flush_upstream(Queue& queue) {
  if (!queue.has_upstream) return;
  std::vector<std::shared_ptr<Queue>> found;
  const auto take_upstream_of = [&](Queue& waiting) {
    auto links = waiting.links.lock();
    found.reserve(found.size() + links->upstream.size());
    for (const auto& other : links->upstream) found.push_back(other.lock());
    links->upstream.clear();
    waiting.has_upstream = false;
  };
  take_upstream_of(queue);
  for (std::size_t i = 0; i < found.size(); ++i) {  // It grows meanwhile.
    if (Queue* other = found[i].get()) take_upstream_of(*other);
  }
  std::for_each(found.rbegin(), found.rend(), [](const auto& other) {
    if (other != nullptr) flush_one(*other);
  });
}

// For a queue that the program has released, but whose records live on.
std::shared_ptr<Queue> queue_of_pending_record(cl_command_queue handle) {
  std::shared_ptr<Queue> queue;
  if (!Records::any()) return queue;
  Records().for_each_pending([&](const RecordPtr& record) {
    if (queue == nullptr && record->queue->handle == handle) queue = record->queue;
  });
  return queue;
}

}  // namespace

void note_upstream(Queue& queue, cl_command_queue other, cl_event event) {
  const std::shared_ptr<Queue> upstream = known_queue(other);
  if (upstream == nullptr || !queue.seen_created()) {
    // There is nowhere to remember it, and the handle is sure to be valid only now.
    if (poller::status_of(driver(), event) == CL_QUEUED) flush_for_progress(other);
    return;
  }
  upstream_seen.store(true, std::memory_order_relaxed);
  auto links = queue.links.lock();
  std::erase_if(links->upstream, [&](const std::weak_ptr<Queue>& known) {
    return known.expired() || !(known.owner_before(upstream) || upstream.owner_before(known));
  });
  links->upstream.push_back(upstream);
  queue.has_upstream = true;
}

bool any_upstream() { return upstream_seen.load(std::memory_order_relaxed); }

cl_int flush_for_progress(cl_command_queue handle) {
  std::shared_ptr<Queue> queue = known_queue(handle);
  if (queue == nullptr) queue = queue_of_pending_record(handle);
  if (queue == nullptr) return driver().clFlush(handle);
  flush_upstream(*queue);
  return flush_one(*queue);
}

cl_int flush_as_program(Queue& queue, bool itself) {
  if (settings().check) {
    note_program_flush(queue);
  } else {
    queue.flushed.store(queue.newest.load(std::memory_order_relaxed), std::memory_order_relaxed);
  }
  flush_upstream(queue);
  return itself ? flush_one(queue) : CL_SUCCESS;
}

}  // namespace clpulse::layer
