#include "runtime/timeline.hpp"

#include <algorithm>

#include "common/enqueue_calls.hpp"
#include "runtime/backend.hpp"

namespace clpulse::runtime {
namespace {

// Ends that are seen closer than this were found by one look, and cannot be told apart.
constexpr poller::Duration kOneLook = std::chrono::microseconds(20);

std::int64_t offset_between(cl_ulong device, poller::Instant host) {
  return static_cast<std::int64_t>(device - host.time_since_epoch().count());
}

TimeSource public_source(poller::TimeSource source) {
  switch (source) {
    case poller::TimeSource::driver:
      return TimeSource::driver;
    case poller::TimeSource::repaired:
      return TimeSource::repaired;
    case poller::TimeSource::host:
      return TimeSource::host;
    case poller::TimeSource::batch:
      return TimeSource::batch;
  }
  return TimeSource::unknown;
}

}  // namespace

Timeline::Reading Timeline::read(cl_event event) const {
  const auto raw = profiling_ ? poller::read_times(backend::loader(), event) : std::nullopt;
  const auto type = info_of<cl_command_type>(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE);
  return {event, raw, is_marker(type)};
}

void Timeline::saw_complete(Entry& entry, const Reading& reading, poller::Instant seen) {
  const auto& [event, raw, is_marker] = reading;
  auto history = history_.lock();
  poller::Evidence& evidence = entry.evidence_;
  entry.raw_ = raw;
  evidence.is_marker = is_marker;
  const bool adopted_again = entry.ended_unseen_ && event == history->last_event;
  if (!adopted_again) evidence.previous_raw = history->last_raw;
  const bool ticking = raw && poller::is_reading(raw->queued) && raw->queued != raw->ended &&
                       raw != evidence.previous_raw;
  const bool believed = ticking && !is_marker && poller::plausible(*raw);
  if (ticking && (!entry.ended_unseen_ || !history->has_clock)) {
    // The host sees everything late, so each of these is a lower bound.
    history->offset = offset_between(raw->queued, entry.adopted_);
    if (believed) history->offset = std::max(history->offset, offset_between(raw->ended, seen));
  }

  const bool follows = in_order_ && !entry.ended_unseen_ && entry.adopted_ < history->last_seen;
  if (!follows || is_marker || seen - history->last_seen >= kOneLook || !history->batch_size) {
    history->batch_began = follows ? history->last_seen : entry.adopted_;
    history->batch_seen = seen;
    history->batch_size = std::make_shared<std::uint32_t>(0);
  }
  if (!is_marker) {
    entry.batch_size_ = history->batch_size;
    evidence.batch_index = (*history->batch_size)++;
  }

  const auto on_device = [&](poller::Instant host) {
    return static_cast<cl_ulong>(host.time_since_epoch().count()) + history->offset;
  };
  evidence.enqueued = on_device(entry.adopted_);
  evidence.not_before = on_device(history->batch_began);
  evidence.seen_ended = on_device(history->batch_seen);
  // Commands may be adopted in any order, so only the driver's word puts another ahead of this.
  const auto& ahead = history->last_believed;
  if (in_order_ && ahead && (ticking ? ahead->queued < raw->queued : follows)) {
    evidence.previous_ended = ahead->ended;
  }

  history->has_clock = history->has_clock || believed;
  history->last_seen = seen;
  history->last_event = event;
  history->last_raw = raw;
  if (!is_marker) history->last_believed = believed ? raw : std::nullopt;
}

Timestamps Timeline::timestamps(Entry& entry, cl_event event) {
  const auto from_layer = profiling_ ? backend::layer_times(event) : std::nullopt;
  const auto history = history_.lock();
  if (!entry.result_) {
    if (entry.batch_size_) entry.evidence_.batch_size = *entry.batch_size_;
    const poller::Times times = from_layer.value_or(poller::repair(entry.raw_, entry.evidence_));
    TimeSource source = public_source(times.source);
    if (!from_layer && entry.ended_unseen_ && source >= TimeSource::host) {
      source = TimeSource::unknown;
    }
    entry.result_ = Timestamps{times.queued, times.submitted, times.started, times.ended, source};
  }
  return *entry.result_;
}

}  // namespace clpulse::runtime
