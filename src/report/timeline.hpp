#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "report/trace_file.hpp"

namespace clpulse::report {

/// The arrows from and to one span. Spans are known by ids.
struct Arrows {
  std::uint64_t own = 0;  ///< Zero if nothing can wait for it.
  std::span<const std::uint64_t> waits_for;
};

/// Writes one process's events in Chrome's trace format.
///
/// Thread safety: none.
class Timeline {
 public:
  /// `id` stands for the process in the file.
  Timeline(TraceFile& file, const ProcessLabel& process, int id);

  void add(const Command& command, const Arrows& arrows);
  void add(const HostSpan& span, const Arrows& arrows);
  /// No later arrow leads from this id.
  void release(std::uint64_t id) { anchors_.erase(id); }
  /// Writes the ranges that more commands could have joined.
  void finish();

 private:
  struct Point {
    int track = 0;
    Nanoseconds time = 0;
  };

  /// A command may come before the one that it waited for, so arrows wait here for their origin.
  struct Anchor {
    std::optional<Point> origin;
    std::vector<Point> targets;
  };

  /// From the first to the last of a run of a queue's commands that were enqueued in one range.
  struct DeviceRange {
    int track = 0;
    std::string_view name;
    unsigned number = 0;
    Nanoseconds started = 0;
    Nanoseconds ended = 0;
  };

  /// Spans on one track must not overlap, so a queue that runs commands at once gets several.
  struct Lane {
    int track;
    Nanoseconds free_from;
  };

  /// The text around the times of the latest command's span, which the next one often shares.
  struct Wording {
    Command command;
    int track = 0;
    std::string opening;
    std::string closing;
  };

  int new_track(std::string_view name);
  int host_track(Activity activity, int thread);
  int queue_track(const Command& command);
  void begin_event(std::string_view type, std::string_view name, std::string_view category,
                   Point at);
  /// Stops short of the time.
  void begin_event(std::string_view type, std::string_view name, std::string_view category,
                   int track);
  void describe(const Command& command, int track);
  void extend_range(const Command& command);
  void end_range(DeviceRange& range);
  void end_event(std::string_view closing);
  void connect(const Arrows& arrows, int track, Nanoseconds started, Nanoseconds ended);
  void draw_arrow(Point from, Point to);

  TraceFile& file_;
  const int process_;
  Text event_;
  Wording latest_;
  int tracks_ = 0;
  std::uint64_t arrows_ = 0;
  std::map<std::pair<Activity, int>, int> host_tracks_;
  std::map<std::pair<const DeviceLabel*, unsigned>, std::vector<Lane>> lanes_;
  std::map<unsigned, DeviceRange> ranges_by_queue_;
  std::unordered_map<std::uint64_t, Anchor> anchors_;
};

}  // namespace clpulse::report
