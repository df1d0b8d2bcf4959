#include "core/times.hpp"

#include <algorithm>

#include "core/clock_probe.hpp"
#include "core/model.hpp"
#include "core/waits.hpp"

namespace clpulse::core {
namespace {

// The driver's values in the terms of its device's clock, unless they are known to mean nothing.
std::optional<Timestamps> drivers_times(const Command& command, const Details& details,
                                        Instant seen) {
  const Queue& queue = command.queue();
  if (!queue.profiling || (queue.stamps_only_device_work && !is_device_work(details.type)))
    return std::nullopt;
  return queue.device.load()->clock.convert(read_times(command.event),
                                            {details.type,
                                             {details.enqueued, details.returned},
                                             details.known == Details::Known::since_enqueue,
                                             seen});
}

void add_hosts_bounds(Evidence& evidence, const Command& command, const Details& details,
                      const std::optional<Timestamps>& raw) {
  const DeviceClock& clock = command.queue().device.load()->clock;
  const bool too_short_to_be_late =
      healthy(raw) && raw->ended < std::max(raw->queued, evidence.previous_ended) + kLeastLateness;
  if (too_short_to_be_late || details.known != Details::Known::since_enqueue) return;
  const Locked state = lock();
  if (details.ran) {
    evidence.not_before = clock.on_device(details.ran->began);
    evidence.seen_ended = clock.on_device(details.ran->ended);
    evidence.batch_index = 0;
    evidence.batch_size = 1;
  } else if (const Instant bound = command.queue().end_bounds.of(command.position);
             bound != kNever && bound > details.returned && command.placement == Placement::exact) {
    evidence.longest_life = (bound - details.enqueued).count() + clock.resolution;
    // The poller may have been slower than the program's wait.
    evidence.seen_ended = std::min(evidence.seen_ended, clock.on_device(bound));
    evidence.not_before = std::min(evidence.not_before, evidence.seen_ended);
  }
}

Timestamps repair_and_judge(DeviceClock& clock, const std::optional<Timestamps>& raw,
                            const Evidence& evidence) {
  const Timestamps times = repair(raw, evidence);
  if (raw && times.source != TimeSource::driver && !evidence.is_marker) {
    clock.distrust(DeviceClock::Trust::suspect);
  }
  return times;
}

// Whether a later command of an in-order queue can be held to this one's end.
bool ends_exactly(const Timestamps& times, const std::optional<Timestamps>& raw,
                  const Details& details) {
  return raw && times.ended == raw->ended && !is_marker(details.type) &&
         !may_end_when_looked_at(details.type) && details.known == Details::Known::since_enqueue;
}

// For a command whose end nobody saw. A marker is placed by the work ahead of it; anything else can
// only be given the moment at which it became known.
Timestamps repair_unseen(Command& command, const Details& details) {
  Queue& queue = command.queue();
  DeviceClock& clock = queue.device.load()->clock;
  Evidence evidence{.is_marker = is_marker(details.type)};
  if (details.work_ahead && status_of(details.work_ahead->event) == CL_COMPLETE) {
    evidence.previous_ended = times_of(*details.work_ahead).ended;
  }
  const auto raw = drivers_times(command, details, steady_now());
  evidence.enqueued = clock.on_device(details.enqueued);
  Locked state = lock();
  const bool in_turn = queue.ordered && command.placement == Placement::exact &&
                       !evidence.is_marker && queue.last_timed.position < command.position;
  if (in_turn) evidence.previous_ended = queue.last_timed.ended;
  evidence.previous_is_exact = in_turn;
  state.unlock();
  add_hosts_bounds(evidence, command, details, raw);
  Timestamps times = repair_and_judge(clock, raw, evidence);
  if (times.source >= TimeSource::host && !healthy(raw)) times.source = TimeSource::unknown;
  state.lock();
  if (in_turn && ends_exactly(times, raw, details))
    queue.last_timed = {command.position, times.ended};
  return times;
}

// How the command's times go onto the host's clock.
std::int64_t offset_for(const Timestamps& times, const Details& details, const DeviceClock& clock,
                        const Queue::Timeline& timeline) {
  const auto since = [&](Instant time) {
    return static_cast<std::int64_t>(times.queued) - time.time_since_epoch().count();
  };
  std::int64_t offset = clock.offset();
  if (times.source != TimeSource::driver) {
    offset = std::clamp(offset, since(details.returned), since(details.enqueued));
  }
  // A change of offset must not make a command overlap one that it followed.
  if (times.started < timeline.ended) return offset;
  return std::min(offset, static_cast<std::int64_t>(times.started) - timeline.ended_on_host);
}

}  // namespace

Ending time_end(Command& command, const poller::ObservedEnd& end) {
  Queue& queue = command.queue();
  Queue::Timeline& timeline = queue.timeline;
  DeviceClock& clock = queue.device.load()->clock;
  const Details& details = *command.details();
  const bool marker = is_marker(details.type);
  const auto raw = drivers_times(command, details, end.at);
  const bool ticking = raw && ticks(*raw) && raw != timeline.raw;
  if (end.at != timeline.batch_seen) {
    timeline.batch_began = std::max(timeline.batch_seen, details.enqueued);
    timeline.batch_seen = end.at;
  }
  Evidence evidence{.enqueued = clock.on_device(details.enqueued),
                    .seen_ended = clock.on_device(end.at),
                    .previous_raw = timeline.raw,
                    .is_marker = marker};
  if (queue.ordered) {
    // Commands may be adopted in any order.
    const bool follows =
        end.placed_exactly || !ticking || !timeline.raw || timeline.raw->queued < raw->queued;
    evidence.not_before = clock.on_device(timeline.batch_began);
    evidence.previous_ended = follows ? timeline.ended : 0;
    evidence.previous_is_exact = timeline.ended_exactly;
    if (details.does_work()) {
      evidence.batch_index = end.index;
      evidence.batch_size = end.together;
    } else if (end.together != 0) {
      // It takes none of the batch's time. Its place is a guess only between two that do.
      evidence.seen_ended = evidence.not_before;
      if (end.index != 0 && end.index != end.together) evidence.batch_size = end.together;
    }
  }
  if (const Command* ahead = details.work_ahead.get()) {
    const auto its_times = drivers_times(*ahead, *ahead->details(), end.at);
    evidence.previous_ended =
        std::max(evidence.previous_ended, its_times.value_or(Timestamps{}).ended);
  }
  add_hosts_bounds(evidence, command, details, raw);
  const Timestamps times = repair_and_judge(clock, raw, evidence);
  const std::int64_t offset = offset_for(times, details, clock, timeline);
  timeline.ended = times.ended;
  timeline.ended_exactly = end.placed_exactly && ends_exactly(times, raw, details);
  timeline.ended_on_host = static_cast<std::int64_t>(times.ended) - offset;
  timeline.raw = raw;
  return {CL_COMPLETE, times, offset};
}

bool time_like_previous(Queue& queue, cl_event event, const Ending& previous, Ending& ending) {
  const Timestamps& before = *previous.times;
  const std::optional<Timestamps> raw = read_times(event);
  if (before.source != TimeSource::driver || !healthy(raw) || raw->queued <= before.queued ||
      raw->started < before.ended || raw->ended >= before.ended + kLeastLateness) {
    return false;
  }
  const std::int64_t ended_on_host = static_cast<std::int64_t>(raw->ended) - previous.clock_offset;
  queue.timeline.ended = raw->ended;
  queue.timeline.ended_on_host = ended_on_host;
  queue.timeline.raw = raw;
  ending = {CL_COMPLETE, raw, previous.clock_offset};
  return true;
}

Timestamps times_of(Command& command) {
  Details* details = command.details();
  if (details == nullptr &&
      command.queue().device.load()->clock.trust() == DeviceClock::Trust::trusted) {
    const std::optional<Timestamps> raw = read_times(command.event);
    if (healthy(raw)) return *raw;
  }
  const auto type =
      details != nullptr
          ? details->type
          : info_of<cl_command_type>(cl().clGetEventInfo, command.event, CL_EVENT_COMMAND_TYPE);
  Locked state = lock();
  details = &details_of(state, command, type, Details::Known::after_its_end, steady_now());
  if (details->followed && !details->ended()) {
    state.unlock();
    sleep_on(command);
    state.lock();
  }
  if (details->times) return *details->times;
  state.unlock();
  const Timestamps times = repair_unseen(command, *details);
  state.lock();
  if (!details->times) details->times = times;
  return *details->times;
}

cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  cl_int error = CL_SUCCESS;
  const CommandRef command = hold(event, error);
  if (!command) return error;
  const Queue& queue = command->queue();
  if (queue.hides_profiling) return CL_PROFILING_INFO_NOT_AVAILABLE;
  // The status comes first, because some drivers have no times until they are asked for it.
  const bool timed = queue.profiling && queue.device != nullptr && status_of(event) == CL_COMPLETE;
  error = cl().clGetEventProfilingInfo(event, name, capacity, value, size);
  if (error == CL_SUCCESS && timed) reveal_end(*command);
  if (error != CL_SUCCESS || value == nullptr || capacity < sizeof(cl_ulong) || !timed)
    return error;
  const Timestamps times = times_of(*command);
  const InfoReply reply{capacity, value, size};
  switch (name) {
    case CL_PROFILING_COMMAND_QUEUED:
      return reply.with(times.queued);
    case CL_PROFILING_COMMAND_SUBMIT:
      return reply.with(times.submitted);
    case CL_PROFILING_COMMAND_START:
      return reply.with(times.started);
    case CL_PROFILING_COMMAND_END:
      return reply.with(times.ended);
    case CL_PROFILING_COMMAND_COMPLETE: {
      cl_ulong complete = 0;
      std::memcpy(&complete, value, sizeof complete);
      const bool trusted = times.source == TimeSource::driver;
      return reply.with(trusted ? std::max(complete, times.ended) : times.ended);
    }
    default:
      return error;
  }
}

}  // namespace clpulse::core
