#include "layer/record.hpp"

#include <algorithm>

#include "common/enqueue_calls.hpp"
#include "common/names.hpp"
#include "layer/hangs.hpp"
#include "layer/placement.hpp"
#include "layer/profiling.hpp"

namespace clpulse::layer {
namespace {

std::atomic<bool> any_record = false;

void CL_CALLBACK on_command_ended(cl_event /*event*/, cl_int status, void* data) {
  Record& record = *static_cast<Record*>(data);
  const bool timed = status == CL_COMPLETE && record.queue->profiling;
  Records::end(record, status, timed ? std::optional(times_at_sighting(record)) : std::nullopt);
}

RecordPtr swap_fence(const RecordPtr& record) {
  Queue& queue = *record->queue;
  if (queue.quirks().overtakes_gates) return nullptr;
  auto links = queue.links.lock();
  RecordPtr previous = links->fence.lock();
  if (queue.in_order || record->type == CL_COMMAND_BARRIER) links->fence = record;
  return previous;
}

}  // namespace

Record::~Record() {
  if (event == nullptr) return;
  Records().table_->by_event.erase(event);
  driver().clReleaseEvent(event);
  if (work_ahead != nullptr) driver().clReleaseEvent(work_ahead);
}

std::string Record::description() const {
  std::string text(command_name(type));
  return kernel_name.empty() ? text : text + " '" + kernel_name + "'";
}

Records::Records() : table_(per_process<Guarded<RecordTable>>().lock()) {}

bool Records::any() { return any_record.load(std::memory_order_relaxed); }

RecordPtr Records::find(cl_event event) {
  if (!any()) return nullptr;
  const Records records;
  const auto found = records.table_->by_event.find(event);
  return found != records.table_->by_event.end() ? found->second.lock() : nullptr;
}

void Records::publish(const RecordPtr& record, std::span<const cl_event> listed, bool given_out) {
  any_record.store(true, std::memory_order_relaxed);
  std::vector<RecordPtr> candidates;
  if (record->watched) {
    for (cl_event event : listed) candidates.push_back(find(event));
    candidates.push_back(swap_fence(record));
  }
  {
    Records records;
    records.table_->by_event[record->event] = record;
    record->progress_.gated = record->queue == nullptr;
    if (given_out) {
      record->progress_.program_references = 1;
      record->while_referenced_ = record;
    }
    if (!record->watched) return;
    if (is_marker(record->type) && listed.empty() && !record->queue->in_order) {
      records.for_each_pending([&](const RecordPtr& other) {
        if (other->queue == record->queue) candidates.push_back(other);
      });
    }
    records.link_dependencies(record, candidates);
  }
  const bool prompt = record->queue->profiling && record->queue->device.clock_suspect;
  const poller::Request request{record->event,
                                prompt ? poller::Listener::stopwatch : poller::Listener::recorder,
                                CL_COMPLETE, on_command_ended, record.get()};
  if (lifecycle().watch(request, placement_of(*record)) != CL_SUCCESS) {
    end(*record, CL_COMPLETE, std::nullopt);  // Nobody will tell it: forget it rather than wait.
  }
  if (settings().hang_after) watch_for_hangs();
}

void Records::link_dependencies(const RecordPtr& record, std::vector<RecordPtr>& candidates) {
  Record::Progress& progress = record->progress_;
  for (const RecordPtr& other : candidates) {
    if (other == nullptr || other->progress_.status == CL_COMPLETE) continue;
    if (other->queue != nullptr && !other->watched) continue;
    progress.waits_for.push_back(other);
    progress.gated = progress.gated || other->progress_.gated;
  }
  record->while_pending_ = record;
  table_->pending.push_back(*record);
}

void Records::end(Record& record, cl_int status, const std::optional<poller::Times>& times) {
  RecordPtr itself;  // These two are let go after the lock.
  std::vector<RecordPtr> dependencies;
  const Records records;
  Record::Progress& progress = record.progress_;
  progress.status = status;
  progress.times = times;
  if (std::exchange(progress.gated, false)) records.table_->gates_moved = true;
  dependencies.swap(progress.waits_for);
  itself.swap(record.while_pending_);
  record.unlink();
}

void Records::note_retain(cl_event event) {
  const RecordPtr record = find(event);
  if (record == nullptr) return;
  const Records records;
  if (record->progress_.program_references++ == 0) record->while_referenced_ = record;
}

void Records::note_release(Record& record) {
  const Records records;
  std::size_t& references = record.progress_.program_references;
  if (references != 0) --references;
  if (references == 0) record.while_referenced_ = nullptr;
}

bool Records::gated(Record& record) {
  if (!record.progress_.gated) return false;  // What is free never becomes gated.
  if (std::exchange(table_->gates_moved, false)) {
    // A command depends only on older ones, so one pass settles all.
    for_each_pending([](const RecordPtr& pending) {
      pending->progress_.gated =
          std::ranges::any_of(pending->progress_.waits_for,
                              [](const RecordPtr& other) { return other->progress_.gated; });
    });
  }
  return record.progress_.gated;
}

void Records::for_each_pending(FunctionRef<void(const RecordPtr&)> visit) {
  const auto& pending = table_->pending;
  for (Record* record = pending.front(); record != nullptr; record = pending.after(*record)) {
    visit(record->while_pending_);
  }
}

void Records::for_each_referenced(FunctionRef<void(const Record&)> visit) {
  std::vector<RecordPtr> all;
  all.reserve(table_->by_event.size());
  for (const auto& [event, entry] : table_->by_event) all.push_back(entry.lock());
  for (const RecordPtr& record : all) {
    if (record != nullptr && record->progress_.program_references != 0) visit(*record);
  }
  table_.unlock();
  all.clear();
  table_.lock();
}

bool Records::none_pending() const { return table_->pending.empty(); }

}  // namespace clpulse::layer
