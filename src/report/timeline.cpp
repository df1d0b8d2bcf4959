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
  constexpr std::array<std::string_view, 5> kNames{"build", "wait", "callback", "upload",
                                                   "user event"};
  return kNames[static_cast<std::size_t>(activity)];
}

// Whether their events differ only in their times.
bool looks_alike(const Command& a, const Command& b) {
  return same(a.name(), b.name()) && a.phase == b.phase && a.source == b.source &&
         same(a.global, b.global) && same(a.local, b.local) && a.bytes == b.bytes &&
         !a.first_launch && !b.first_launch;
}

std::string opening_of_trace(int process, std::string_view program) {
  Text text;
  put_all(text, R"({"displayTimeUnit":"ns","traceEvents":[)", "\n",
          R"({"ph":"M","name":"process_name","pid":)", process, R"(,"args":{"name":)",
          Quoted{program}, "}}");
  return fmt::to_string(text);
}

}  // namespace

Timeline::Timeline(std::unique_ptr<Output> output, int process, std::string_view program)
    : file_(std::move(output), opening_of_trace(process, program)), process_(process) {}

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
                           Anchor::Point at) {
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
}

void Timeline::add(const HostSpan& span, const Arrows& arrows) {
  const int track = host_track(span.activity, span.thread);
  begin_event("X", span.name, category_of(span.activity), {track, span.started});
  put_all(event_, R"(,"dur":)", Microseconds{span.ended - span.started});
  end_event("}");
  connect(arrows, track, span.started, span.ended);
}

// An arrow's end belongs to the span that encloses it, so it is put just inside.
void Timeline::connect(const Arrows& arrows, int track, Nanoseconds started, Nanoseconds ended) {
  const Anchor::Point here{track, started + (ended - started >= 2 ? 1 : 0)};
  for (const std::shared_ptr<Anchor>& other : arrows.waits_for) {
    if (other->origin) {
      draw_arrow(other->origin.value_or(here), here);
    } else {
      other->targets.push_back(here);
    }
  }
  if (arrows.own == nullptr) return;
  arrows.own->origin = here;
  for (const Anchor::Point& waiting : std::exchange(arrows.own->targets, {})) {
    draw_arrow(here, waiting);
  }
}

void Timeline::draw_arrow(Anchor::Point from, Anchor::Point to) {
  // Unique among processes too, for those who merge their files.
  const std::string id = fmt::format(R"(,"id":"0x{:x}{:010x}")", process_, ++arrows_);
  begin_event("s", "waits for", "dependency", from);
  put_all(event_, id, "}");
  begin_event("f", "waits for", "dependency", to);
  put(event_, id);
  end_event(R"(,"bp":"e"})");
}

}  // namespace clpulse::report
