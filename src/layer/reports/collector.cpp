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
constexpr std::size_t kMostSpareCommands = 8192;

report::Source source_of(TimeSource source) {
  switch (source) {
    case TimeSource::driver:
      return report::Source::driver;
    case TimeSource::repaired:
      return report::Source::repaired;
    case TimeSource::host:
      return report::Source::host;
    default:
      return report::Source::batch;
  }
}

// The usual case, with as few queries as can be. A summary needs two, since only a complete command
// has times. No command without a record is a confined driver's.
std::optional<poller::Times> times_if_sound(cl_event event, bool span_only) {
  const auto read = [&](cl_profiling_info name) {
    return info_of<cl_ulong>(the_layer->next.clGetEventProfilingInfo, event, name);
  };
  if (!span_only && poller::status_of(the_layer->next, event) != CL_COMPLETE) return std::nullopt;
  poller::Times times{.ended = read(CL_PROFILING_COMMAND_END)};
  if (times.ended == 0) return std::nullopt;
  times.started = read(CL_PROFILING_COMMAND_START);
  times.submitted = span_only ? times.started : read(CL_PROFILING_COMMAND_SUBMIT);
  times.queued = span_only ? times.started : read(CL_PROFILING_COMMAND_QUEUED);
  if (times.started == times.ended || !poller::plausible(times)) return std::nullopt;
  return times;
}

// For a command whose end nobody saw. If its times are impossible, later ones will be watched.
std::optional<poller::Times> unwatched_times(Posted& posted, cl_ulong previous_end) {
  const std::optional<poller::Times> raw = poller::read_times(driver(), posted.held.event.get());
  if (!raw || (!posted.is_marker && poller::plausible(*raw) && raw->queued != raw->ended))
    return raw;
  if (posted.returned == 0) posted.called = posted.returned = now();
  const auto enqueued = static_cast<cl_ulong>(posted.called + posted.device->clock_offset);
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
Nanoseconds compile_wait_of(const report::Command& command, const Posted& posted,
                            Nanoseconds busy_until) {
  const bool call_waits = posted.has_wait_list && posted.device->quirks.enqueue_blocks;
  const Nanoseconds call_end = std::min(posted.returned, command.started);
  Nanoseconds wait = call_waits ? 0 : call_end - posted.called;
  if (!posted.gated && command.source < report::Source::host) {
    wait += std::max<Nanoseconds>(
        command.started - std::max({command.submitted, busy_until, call_end}), 0);
  }
  return wait >= report::kLeastCompileWait ? wait : 0;
}

// All but the device's times.
report::Command command_of(const Posted& posted) {
  const bool on_host = posted.host_thread != 0 && posted.status == CL_COMPLETE;
  return {.kind = posted.kind,
          .kernel = posted.launch != nullptr ? posted.launch->kernel : std::string_view(),
          .device = posted.device != nullptr ? posted.device->label.load() : nullptr,
          .global = posted.global,
          .local = posted.launch != nullptr ? posted.launch->local : report::Sizes{},
          .bytes = posted.bytes,
          .queued = posted.called,
          .submitted = on_host ? posted.called : 0,
          .started = on_host ? posted.called : 0,
          .ended = on_host ? posted.returned : 0,
          .queue = posted.queue,
          .host_thread = posted.host_thread,
          .status = posted.status,
          .phase = posted.phase,
          .source = on_host ? report::Source::host : report::Source::untimed,
          .first_launch = posted.first_launch};
}

}  // namespace

Collector::Collector() : reports_(settings().reports, settings().report_file) {}

void Collector::collect(std::vector<Posted>& commands, Depth depth, std::vector<Holdings>& spent) {
  for (auto& [number, line] : lines_) revisit(line, depth, spent);
  for (Posted& posted : commands) {
    Line& line = lines_[posted.queue];
    const bool must_follow = posted.in_order && !line.commands.empty() && depth != Depth::last_look;
    const bool final = posted.held.event == nullptr && posted.held.record() == nullptr;
    if ((final || !must_follow) && report_if_ended(posted, line, depth)) continue;
    line.commands.push_back(std::move(posted));
    ++pending_;
  }
  if (lines_.size() > kMostLines) {
    std::erase_if(lines_, [](const auto& entry) { return entry.second.commands.empty(); });
  }
}

void Collector::revisit(Line& line, Depth depth, std::vector<Holdings>& spent) {
  std::vector<Posted>& commands = line.commands;
  const auto take_if_ended = [&](Posted& posted) {
    // Room is made first, since a command that was reported must not be reported again.
    if (spent.size() == spent.capacity()) spent.reserve(2 * spent.size() + 1);
    if (!report_if_ended(posted, line, depth)) return false;
    spent.push_back(std::move(posted.held));
    --pending_;
    return true;
  };
  while (!line.waiting().empty() && take_if_ended(line.waiting().front())) ++line.reported;
  const bool look_behind = !line.waiting().empty() && depth != Depth::backlog &&
                           (depth == Depth::last_look || !line.waiting().front().in_order);
  if (look_behind || 2 * line.reported >= commands.size()) {
    const auto reported = static_cast<std::ptrdiff_t>(std::exchange(line.reported, 0));
    commands.erase(commands.begin(), commands.begin() + reported);
  }
  if (look_behind) {
    spent.reserve(spent.size() + commands.size());
    std::erase_if(commands, take_if_ended);
  }
  if (commands.empty() && commands.capacity() > kMostSpareCommands)
    commands = std::vector<Posted>();
}

bool Collector::report_if_ended(Posted& posted, Line& line, Depth depth) {
  cl_int& status = posted.status;
  std::optional<poller::Times> times;
  if (Record* record = posted.held.record()) {
    {
      Records records;
      status = records.progress(*record).status;
      times = records.progress(*record).times;
    }
    if (status > CL_COMPLETE && depth == Depth::last_look) {
      status = poller::status_of(driver(), record->event);
      if (status == CL_COMPLETE) times = times_of(record->event);
    }
  } else if (cl_event event = posted.held.event.get()) {
    if (posted.launch != nullptr) times = times_if_sound(event, posted.returned == 0);
    status = times ? CL_COMPLETE : poller::status_of(driver(), event);
    if (!times && status == CL_COMPLETE && posted.device != nullptr) {
      times = unwatched_times(posted, posted.in_order ? line.device_end : 0);
    }
  }
  if (status > CL_COMPLETE) return false;
  report::Command command = command_of(posted);
  if (times && posted.device != nullptr) set_times(command, posted, line, *times);
  reports_.add(command, posted.held.extras != nullptr ? posted.held.extras->arrows : no_arrows_);
  if (posted.first_launch) renew_exit_handler();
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

void Collector::set_times(report::Command& command, const Posted& posted, Line& line,
                          const poller::Times& times) {
  Clock& clock =
      clocks_.try_emplace(posted.device, Clock{posted.device->clock_offset}).first->second;
  Nanoseconds offset =
      posted.returned != 0 ? clock.offset_for(times, posted.called, posted.returned) : clock.offset;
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
    command.compile_wait = compile_wait_of(command, posted, clock.busy_until);
  clock.busy_until = std::max(clock.busy_until, command.ended);
  line.device_end = times.ended;
  line.host_end = command.ended;
}

void Collector::report_unfinished(std::vector<Posted>& commands) {
  for (auto& [number, line] : lines_) {
    for (const Posted& posted : line.waiting()) reports_.add(command_of(posted), {});
  }
  for (const Posted& posted : commands) reports_.add(command_of(posted), {});
}

}  // namespace clpulse::layer::reports
