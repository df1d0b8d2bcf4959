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

Timestamps put_in_order(Timestamps times, const Evidence& evidence) {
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

// Some drivers stamp a command when it is first looked at. Only lengths are compared, so that an
// error in the clock's offset cannot matter.
void cut_late_end(Timestamps& times, const Timestamps& raw, const Evidence& evidence) {
  const cl_ulong life = evidence.longest_life;
  // A marker that borrows the stamps of the command ahead seems to start before it was queued.
  const cl_ulong queued = std::max(times.queued, is_reading(raw.queued) ? raw.queued : 0);
  if (life == 0 || times.ended <= queued + life + life / 16 + kLeastLateness) return;
  times.ended = std::max(queued + life, evidence.is_marker ? evidence.previous_ended : 0);
  if (times.started >= times.ended)
    times.started = std::clamp(evidence.previous_ended, times.queued, times.ended - 1);
  times.submitted = std::min(times.submitted, times.started);
  times.source = TimeSource::host;
}

// Some stamp the start at the enqueue. If the command ahead was timed by the host, it is that
// one's end which is in doubt, so values that are sound by themselves pass.
void cut_early_start(Timestamps& times, bool sound, const Evidence& evidence) {
  const cl_ulong previous_ended = evidence.previous_ended;
  if (evidence.is_marker || times.started >= previous_ended) return;
  if (evidence.previous_is_exact) {
    if (times.ended < previous_ended) return;
    times.started = previous_ended;
    times.source = std::max(times.source, TimeSource::repaired);
    return;
  }
  if (sound && times.started > times.submitted) return;
  // It keeps its length, as far as the host's observation allows.
  const cl_ulong moved_end = sound ? times.ended : times.ended + (previous_ended - times.started);
  times.started = previous_ended;
  times.ended = std::max({times.ended, std::min(moved_end, evidence.seen_ended), previous_ended});
  times.source = TimeSource::host;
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
  Timestamps times = plausible(*raw) ? *raw : put_in_order(*raw, evidence);
  cut_late_end(times, *raw, evidence);
  cut_early_start(times, times == *raw, evidence);
  return times;
}

}  // namespace clpulse::core
