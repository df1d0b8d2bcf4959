#include "core/times.hpp"

#include <algorithm>

#include "core/model.hpp"
#include "core/waits.hpp"

namespace clpulse::core {
namespace {

Timestamps repair_and_judge(DeviceClock& clock, const std::optional<Timestamps>& raw,
                            const Evidence& evidence) {
  const Timestamps times = repair(raw, evidence);
  if (raw && times.source != TimeSource::driver && !evidence.is_marker) {
    clock.distrust(DeviceClock::Trust::suspect);
  }
  return times;
}

// For a command whose end nobody saw. A marker is placed by the work ahead of it; anything else can
// only be given the moment at which it became known.
Timestamps repair_unseen(Command& command, const Details& details) {
  DeviceClock& clock = command.queue().device.load()->clock;
  Evidence evidence{.enqueued = clock.on_device(details.enqueued),
                    .is_marker = is_marker(details.type)};
  if (details.work_ahead && status_of(details.work_ahead->event) == CL_COMPLETE) {
    evidence.previous_ended = times_of(*details.work_ahead).ended;
  }
  const auto raw = command.queue().profiling ? read_times(command.event) : std::nullopt;
  Timestamps times = repair_and_judge(clock, raw, evidence);
  if (times.source >= TimeSource::host) times.source = TimeSource::unknown;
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
  const auto raw = queue.profiling ? read_times(command.event) : std::nullopt;
  const bool ticking = ticks(raw, timeline.raw);
  if (ticking && !marker &&
      (details.known == Details::Known::since_enqueue || !clock.synchronized())) {
    clock.synchronize(raw->queued, details.enqueued, details.returned);
  }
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
    if (details.does_work()) {
      evidence.batch_index = end.index;
      evidence.batch_size = end.together;
    } else if (end.together != 0) {
      // It takes none of the batch's time. Its place is a guess only between two that do.
      evidence.seen_ended = evidence.not_before;
      if (end.index != 0 && end.index != end.together) evidence.batch_size = end.together;
    }
  }
  if (details.work_ahead) {
    evidence.previous_ended =
        std::max(evidence.previous_ended,
                 read_times(details.work_ahead->event).value_or(Timestamps{}).ended);
  }
  const Timestamps times = repair_and_judge(clock, raw, evidence);
  const std::int64_t offset = offset_for(times, details, clock, timeline);
  timeline.ended = times.ended;
  timeline.ended_on_host = static_cast<std::int64_t>(times.ended) - offset;
  timeline.raw = raw;
  return {CL_COMPLETE, times, offset};
}

Timestamps times_of(Command& command) {
  Details* details = command.details();
  if (details == nullptr) {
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
  error = cl().clGetEventProfilingInfo(event, name, capacity, value, size);
  if (error != CL_SUCCESS || value == nullptr || capacity < sizeof(cl_ulong) || !queue.profiling ||
      queue.device == nullptr || status_of(event) != CL_COMPLETE) {
    return error;
  }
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
