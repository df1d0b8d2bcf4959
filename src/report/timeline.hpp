#pragma once

#include <map>
#include <optional>
#include <vector>

#include "report/json_file.hpp"

namespace clpulse::report {

/// A span's place in the timeline, for arrows. A command may be written before the one that it
/// waited for, so arrows can wait here for their origin. Only the Timeline looks inside.
struct Anchor {
  struct Point {
    int track = 0;
    Nanoseconds time = 0;
  };
  std::optional<Point> origin;
  std::vector<Point> targets;
};

/// The arrows from and to one span.
struct Arrows {
  std::shared_ptr<Anchor> own;  ///< Null if nothing can wait for it.
  std::vector<std::shared_ptr<Anchor>> waits_for;
};

/// Writes Chrome's trace format.
///
/// Thread safety: none.
class Timeline {
 public:
  Timeline(std::unique_ptr<Output> output, int process, std::string_view program);

  void add(const Command& command, const Arrows& arrows);
  void add(const HostSpan& span, const Arrows& arrows);
  void flush() { file_.flush(); }
  void close() { file_.close(); }

 private:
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
                   Anchor::Point at);
  /// Stops short of the time.
  void begin_event(std::string_view type, std::string_view name, std::string_view category,
                   int track);
  void describe(const Command& command, int track);
  void end_event(std::string_view closing);
  void connect(const Arrows& arrows, int track, Nanoseconds started, Nanoseconds ended);
  void draw_arrow(Anchor::Point from, Anchor::Point to);

  JsonFile file_;
  const int process_;
  Text event_;
  Wording latest_;
  int tracks_ = 0;
  std::uint64_t arrows_ = 0;
  std::map<std::pair<Activity, int>, int> host_tracks_;
  std::map<std::pair<const DeviceLabel*, unsigned>, std::vector<Lane>> lanes_;
};

}  // namespace clpulse::report
