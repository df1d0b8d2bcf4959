#include "layer/reports/collector.hpp"

#include <algorithm>

#include "layer/plain_queue.hpp"
#include "layer/profiling.hpp"
#include "layer/reports/reporter.hpp"

namespace clpulse::layer::reports {
namespace {

using poller::TimeSource;

// Two clocks drift apart by less than one part in this many.
constexpr Nanoseconds kDriftDivisor = 1000;
// Beyond this many, queues with nothing pending are forgotten.
constexpr std::size_t kMostLines = 256;

trace::Source source_of(TimeSource source) {
  switch (source) {
    case TimeSource::driver:
      return trace::Source::driver;
    case TimeSource::repaired:
      return trace::Source::repaired;
    case TimeSource::host:
      return trace::Source::host;
    default:
      return trace::Source::batch;
  }
}

// All that a summary needs of a repeated launch, in two queries rather than five. Only a complete
// command has times, and no such command is a confined driver's.
std::optional<poller::Times> span_if_sound(cl_event event) {
  const auto query = the_layer->next.clGetEventProfilingInfo;
  const auto ended = info_of<cl_ulong>(query, event, CL_PROFILING_COMMAND_END);
  const auto started = ended != 0 ? info_of<cl_ulong>(query, event, CL_PROFILING_COMMAND_START) : 0;
  if (!poller::is_reading(started) || started >= ended) return std::nullopt;
  return poller::Times{started, started, started, ended};
}

// For a command whose end nobody saw. If its times are impossible, later ones will be watched.
std::optional<poller::Times> unwatched_times(Posted& posted, cl_ulong previous_end) {
  const std::optional<poller::Times> raw = poller::read_times(driver(), posted.event.get());
  if (!raw || (!posted.is_marker && poller::plausible(*raw) && raw->queued != raw->ended))
    return raw;
  if (posted.returned == 0) posted.command.queued = posted.returned = now();
  const auto enqueued = static_cast<cl_ulong>(posted.command.queued + posted.device->clock_offset);
  const poller::Times times = poller::repair(
      raw, {.enqueued = enqueued, .previous_ended = previous_end, .is_marker = posted.is_marker});
  if (times.source != TimeSource::driver && !posted.is_marker) {
    posted.device->clock_suspect = true;
    outdate_plain_queues();
  }
  return times;
}

// A driver compiles a kernel for its first launch either inside the enqueue call, or between taking
// the command and starting it. Time in which other work held it up does not count.
Nanoseconds compile_wait_of(const Posted& posted, Nanoseconds called, Nanoseconds busy_until) {
  const trace::Command& command = posted.command;
  const bool call_waits = posted.has_wait_list && posted.device->quirks.enqueue_blocks;
  const Nanoseconds call_end = std::min(posted.returned, command.started);
  Nanoseconds wait = call_waits ? 0 : call_end - called;
  if (!posted.gated && command.source < trace::Source::host) {
    wait += std::max<Nanoseconds>(
        command.started - std::max({command.submitted, busy_until, call_end}), 0);
  }
  return wait >= trace::kLeastCompileWait ? wait : 0;
}

}  // namespace

Collector::Collector() : reports_(settings().reports, settings().report_file) {}

void Collector::collect(std::vector<Posted>& commands, Depth depth) {
  const std::size_t fresh = commands.size();
  for (auto& [number, line] : lines_) revisit(line, depth, commands);
  for (std::size_t i = 0; i < fresh; ++i) {
    Posted& posted = commands[i];
    Line& line = lines_[posted.command.queue];
    const bool must_follow = posted.in_order && !line.waiting.empty() && depth != Depth::last_look;
    const bool final = posted.event == nullptr && posted.record == nullptr;
    if ((final || !must_follow) && report_if_ended(posted, line, depth)) continue;
    line.waiting.push_back(std::move(posted));
    ++pending_;
  }
  if (lines_.size() > kMostLines) {
    std::erase_if(lines_, [](const auto& entry) { return entry.second.waiting.empty(); });
  }
}

void Collector::revisit(Line& line, Depth depth, std::vector<Posted>& ended) {
  std::deque<Posted>& waiting = line.waiting;
  const auto take_if_ended = [&](Posted& posted) {
    if (!report_if_ended(posted, line, depth)) return false;
    ended.push_back(std::move(posted));
    --pending_;
    return true;
  };
  while (!waiting.empty() && take_if_ended(waiting.front())) waiting.pop_front();
  if (waiting.empty() || depth == Depth::backlog) return;
  if (waiting.front().in_order && depth == Depth::routine) return;
  std::erase_if(waiting, take_if_ended);
}

bool Collector::report_if_ended(Posted& posted, Line& line, Depth depth) {
  cl_int& status = posted.command.status;
  std::optional<poller::Times> times;
  if (posted.record != nullptr) {
    {
      Records records;
      status = records.progress(*posted.record).status;
      times = records.progress(*posted.record).times;
    }
    if (status > CL_COMPLETE && depth == Depth::last_look) {
      status = poller::status_of(driver(), posted.record->event);
      if (status == CL_COMPLETE) times = times_of(posted.record->event);
    }
  } else if (posted.event != nullptr) {
    if (posted.returned == 0) times = span_if_sound(posted.event.get());
    status = times ? CL_COMPLETE : poller::status_of(driver(), posted.event.get());
    if (!times && status == CL_COMPLETE && posted.device != nullptr) {
      times = unwatched_times(posted, posted.in_order ? line.device_end : 0);
    }
  }
  if (status > CL_COMPLETE) return false;
  if (times && posted.device != nullptr) set_times(posted, line, *times);
  reports_.add(posted.command, posted.arrows);
  if (posted.command.first_launch) renew_exit_handler();
  return true;
}

// "Queued" is stamped during the program's call, which bounds the offset on both sides. Some
// drivers stamp it later, so the offset rises no faster than a clock can drift.
Nanoseconds Collector::Clock::offset_for(const poller::Times& times, Nanoseconds called,
                                         Nanoseconds returned) {
  const auto queued = static_cast<Nanoseconds>(times.queued);
  const Nanoseconds fitting = std::clamp(offset, queued - returned, queued - called);
  if (times.source != TimeSource::driver) return fitting;
  const Nanoseconds drift = std::max<Nanoseconds>(called - adjusted, 0) / kDriftDivisor;
  offset = adjusted == 0 ? fitting : std::min(fitting, offset + drift);
  adjusted = std::max(adjusted, called);
  return offset;
}

void Collector::set_times(Posted& posted, Line& line, const poller::Times& times) {
  trace::Command& command = posted.command;
  Clock& clock =
      clocks_.try_emplace(posted.device, Clock{posted.device->clock_offset}).first->second;
  const Nanoseconds called = command.queued;
  Nanoseconds offset =
      posted.returned != 0 ? clock.offset_for(times, called, posted.returned) : clock.offset;
  // A change of offset must not make a command overlap one that it followed.
  if (times.started >= line.device_end) {
    offset = std::min(offset, static_cast<Nanoseconds>(times.started) - line.host_end);
  }

  const auto on_host = [&](cl_ulong time) { return static_cast<Nanoseconds>(time) - offset; };
  command.queued = on_host(times.queued);
  command.submitted = on_host(times.submitted);
  command.started = on_host(times.started);
  command.ended = on_host(times.ended);
  command.source = source_of(times.source);
  if (command.first_launch)
    command.compile_wait = compile_wait_of(posted, called, clock.busy_until);
  clock.busy_until = std::max(clock.busy_until, command.ended);
  line.device_end = times.ended;
  line.host_end = command.ended;
}

void Collector::report_unfinished(std::vector<Posted>& commands) {
  for (auto& [number, line] : lines_) {
    for (const Posted& posted : line.waiting) reports_.add(posted.command, {});
  }
  for (const Posted& posted : commands) reports_.add(posted.command, {});
}

}  // namespace clpulse::layer::reports
