#include "report/timeline.hpp"

#include <algorithm>
#include <utility>

#include "common/names.hpp"

namespace clpulse::report {
namespace {

// Tracks pose as threads, with ids above any that Linux gives.
constexpr int kFirstTrack = 5'000'000;
constexpr std::size_t kMostLanes = 256;

std::string_view category_of(Activity activity) {
  constexpr std::array<std::string_view, 6> kNames{"build",  "wait",       "callback",
                                                   "upload", "user event", "range"};
  return kNames[static_cast<std::size_t>(activity)];
}

// Whether their events differ only in their times.
bool looks_alike(const Command& a, const Command& b) {
  return same(a.name(), b.name()) && a.phase == b.phase && a.source == b.source &&
         same(a.global, b.global) && same(a.local, b.local) && a.bytes == b.bytes &&
         same(a.range, b.range) && !a.first_launch && !b.first_launch;
}

}  // namespace

Timeline::Timeline(TraceFile& file, const ProcessLabel& process, int id)
    : file_(file), process_(id) {
  const std::string name =
      process.rank ? fmt::format("{}{}rank {} on {}", process.program,
                                 process.program.empty() ? "" : ", ", *process.rank, process.host)
                   : process.program;
  put_all(event_, ",\n", R"({"ph":"M","name":"process_name","pid":)", id, R"(,"args":{"name":)",
          Quoted{name});
  if (process.rank)
    put_all(event_, R"(,"host":)", Quoted{process.host}, R"(,"boot_time_ms":)",
            process.boot_time_ms);
  end_event("}}");
}

int Timeline::new_track(std::string_view name) {
  const int track = kFirstTrack + tracks_++;
  put_all(event_, ",\n", R"({"ph":"M","name":"thread_name","pid":)", process_, R"(,"tid":)", track,
          R"(,"args":{"name":)", Quoted{name});
  end_event("}}");
  return track;
}

int Timeline::host_track(Activity activity, int thread) {
  int& track = host_tracks_[{activity, thread}];
  if (track == 0) {
    track = new_track(fmt::format("host {}s, thread {}", category_of(activity), thread));
  }
  return track;
}

int Timeline::queue_track(const Command& command) {
  std::vector<Lane>& lanes = lanes_[{command.device, command.queue}];
  auto lane = std::ranges::find_if(lanes, [&](const Lane& candidate) {
    return !command.timed() || candidate.free_from <= command.started;
  });
  if (lane == lanes.end() && lanes.size() == kMostLanes) {
    lane = std::ranges::min_element(lanes, {}, &Lane::free_from);
  } else if (lane == lanes.end()) {
    std::string name = command.queue != 0 ? fmt::format("queue {}", command.queue) : "other queues";
    if (!lanes.empty()) name += fmt::format(", lane {}", lanes.size() + 1);
    if (command.device != nullptr) name += " (" + command.device->name + ")";
    lane = lanes.insert(lanes.end(), {new_track(name), 0});
  }
  lane->free_from = std::max(lane->free_from, command.ended);
  return lane->track;
}

void Timeline::begin_event(std::string_view type, std::string_view name, std::string_view category,
                           int track) {
  put_all(event_, ",\n{\"ph\":\"", type, R"(","name":)", Quoted{name}, R"(,"cat":")", category,
          R"(","pid":)", process_, R"(,"tid":)", track, R"(,"ts":)");
}

void Timeline::begin_event(std::string_view type, std::string_view name, std::string_view category,
                           Point at) {
  begin_event(type, name, category, at.track);
  put(event_, Microseconds{at.time});
}

void Timeline::end_event(std::string_view closing) {
  put(event_, closing);
  file_.add(view_of(event_));
  event_.clear();
}

void Timeline::describe(const Command& command, int track) {
  latest_.track = 0;
  begin_event("X", command.name(), name_of(command.phase), track);
  latest_.opening = view_of(event_);
  event_.clear();
  put_all(event_, R"(,"args":{"time_source":")", name_of(command.source), "\"");
  if (command.global != Sizes{}) put_all(event_, R"(,"global_size":")", command.global, "\"");
  if (command.local != Sizes{}) put_all(event_, R"(,"local_size":")", command.local, "\"");
  if (command.bytes != 0) put_all(event_, R"(,"bytes":)", command.bytes);
  if (!command.range.empty()) put_all(event_, R"(,"range":)", Quoted{command.range});
  if (command.source == TimeSource::batch) put(event_, R"(,"batched":true)");
  if (command.first_launch) {
    put_all(event_, R"(,"first_launch":true,"compile_wait_ns":)", command.compile_wait);
  }
  put(event_, "}}");
  latest_.closing = view_of(event_);
  event_.clear();
  latest_.command = command;
  latest_.track = track;
}

void Timeline::add(const Command& command, const Arrows& arrows) {
  const int track = command.host_thread != 0 ? host_track(Activity::upload, command.host_thread)
                                             : queue_track(command);
  if (!command.timed()) {
    begin_event("i", command.name(), name_of(command.phase), {track, command.queued});
    put_all(event_, R"(,"s":"t","args":{"status":")", status_name(command.status));
    return end_event("\"}}");
  }
  if (track != latest_.track || !looks_alike(command, latest_.command)) describe(command, track);
  put_all(event_, latest_.opening, Microseconds{command.started}, R"(,"dur":)",
          Microseconds{command.duration()});
  end_event(latest_.closing);
  connect(arrows, track, command.started, command.ended);
  if (!command.range.empty() && command.host_thread == 0 && !command.is_marker())
    extend_range(command);
}

void Timeline::extend_range(const Command& command) {
  DeviceRange& range = ranges_by_queue_[command.queue];
  if (range.track == 0) range.track = new_track(fmt::format("ranges on queue {}", command.queue));
  if (range.number != command.range_number || !same(range.name, command.range)) {
    end_range(range);
    range = {range.track, command.range, command.range_number,
             std::max(command.started, range.ended), range.ended};
  }
  range.ended = std::max(range.ended, command.ended);
}

void Timeline::end_range(DeviceRange& range) {
  if (range.name.empty()) return;
  begin_event("X", std::exchange(range.name, {}), "range", {range.track, range.started});
  put_all(event_, R"(,"dur":)", Microseconds{range.ended - range.started});
  end_event("}");
}

void Timeline::finish() {
  for (auto& [queue, range] : ranges_by_queue_) end_range(range);
}

void Timeline::add(const HostSpan& span, const Arrows& arrows) {
  const int track = host_track(span.activity, span.thread);
  begin_event("X", span.name, category_of(span.activity), {track, span.started});
  put_all(event_, R"(,"dur":)", Microseconds{span.ended - span.started});
  if (!span.kernels.empty()) put_all(event_, R"(,"args":{"kernels":)", Quoted{span.kernels}, "}");
  end_event("}");
  connect(arrows, track, span.started, span.ended);
}

// An arrow's end belongs to the span that encloses it, so it is put just inside.
void Timeline::connect(const Arrows& arrows, int track, Nanoseconds started, Nanoseconds ended) {
  const Point here{track, started + (ended - started >= 2 ? 1 : 0)};
  for (const std::uint64_t id : arrows.waits_for) {
    Anchor& other = anchors_[id];
    if (other.origin) {
      draw_arrow(*other.origin, here);
    } else {
      other.targets.push_back(here);
    }
  }
  if (arrows.own == 0) return;
  Anchor& own = anchors_[arrows.own];
  own.origin = here;
  for (const Point& waiting : std::exchange(own.targets, {})) draw_arrow(here, waiting);
}

void Timeline::draw_arrow(Point from, Point to) {
  // Unique among processes too, for those who merge their files.
  const std::string id = fmt::format(R"(,"id":"0x{:x}{:010x}")", process_, ++arrows_);
  begin_event("s", "waits for", "dependency", from);
  put_all(event_, id, "}");
  begin_event("f", "waits for", "dependency", to);
  put(event_, id);
  end_event(R"(,"bp":"e"})");
}

}  // namespace clpulse::report
