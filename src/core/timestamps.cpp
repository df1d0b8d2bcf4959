#include "core/timestamps.hpp"

#include <algorithm>

namespace clpulse::core {
namespace {

// A frozen clock gives four equal values, or the same ones as last time. A coarse clock may do
// either for a very short command, where the host's view is no worse.
bool frozen(const Timestamps& raw, const Evidence& evidence) {
  return !evidence.is_marker && (raw.queued == raw.ended || raw == evidence.previous_raw);
}

Timestamps from_host(const Evidence& evidence) {
  const cl_ulong first = std::max(evidence.not_before, evidence.enqueued);
  const cl_ulong span = std::max(evidence.seen_ended, first) - first;
  const cl_ulong share = span / evidence.batch_size;
  const cl_ulong started =
      std::max({first + share * evidence.batch_index, evidence.enqueued, evidence.previous_ended});
  const cl_ulong ended = std::max(first + share * (evidence.batch_index + 1), started + 1);
  return {evidence.enqueued, evidence.enqueued, started, ended,
          evidence.batch_size > 1 ? TimeSource::batch : TimeSource::host};
}

// A marker does no work: it ends when the command ahead of it does.
Timestamps marker_at(cl_ulong queued, cl_ulong time, TimeSource source) {
  time = std::max(time, queued);
  return {queued, time, time, time, source};
}

}  // namespace

bool plausible(const Timestamps& times) {
  return is_reading(times.queued) && times.queued <= times.submitted &&
         times.submitted <= times.started && times.started <= times.ended;
}

Timestamps repair(const std::optional<Timestamps>& raw, const Evidence& evidence) {
  const bool has_span =
      raw && is_reading(raw->started) && is_reading(raw->ended) && !frozen(*raw, evidence);
  if (evidence.is_marker && evidence.previous_ended != 0 &&
      (!has_span || raw->ended < evidence.previous_ended)) {
    const bool has_queued = raw && is_reading(raw->queued);
    return marker_at(has_queued ? raw->queued : evidence.enqueued, evidence.previous_ended,
                     TimeSource::repaired);
  }
  if (!has_span) {
    const Timestamps times = from_host(evidence);
    return evidence.is_marker ? marker_at(times.queued, times.ended, TimeSource::host) : times;
  }
  if (plausible(*raw)) return *raw;

  Timestamps times = *raw;
  times.source = TimeSource::repaired;
  if (times.ended < times.started) {
    // One of the two is wrong, and the host knows when the command ended.
    times.ended = evidence.is_marker ? times.started : std::max(evidence.seen_ended, times.started);
    times.source = evidence.is_marker ? TimeSource::repaired : TimeSource::host;
  }
  // The duration is what users want, so the earlier stamps give way.
  if (!is_reading(times.queued)) times.queued = evidence.enqueued;
  times.queued = std::min(times.queued, times.started);
  times.submitted = std::clamp(times.submitted, times.queued, times.started);
  return times;
}

}  // namespace clpulse::core
