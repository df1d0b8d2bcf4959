#pragma once

#include <deque>
#include <map>

#include "layer/record.hpp"
#include "layer/reports/hooks.hpp"
#include "trace/reports.hpp"

namespace clpulse::layer::reports {

struct ReleaseEvent {
  void operator()(cl_event event) const { driver().clReleaseEvent(event); }
};

/// A command on its way to the reports. Its `queued` is when the program's call began. Never let
/// one go while holding a lock.
struct Posted {
  trace::Command command;
  trace::Arrows arrows;
  /// At most one of these is set, and neither if `command` is already final. A Record costs several
  /// times more, so there is one only if the layer needed it in any case.
  std::unique_ptr<_cl_event, ReleaseEvent> event;
  RecordPtr record;
  Device* device = nullptr;
  Nanoseconds returned = 0;  ///< From the program's call. If zero, `queued` is not known either.
  bool in_order = false;
  bool is_marker = false;
  bool has_wait_list = false;
  bool gated = false;
};

struct PostedSpan {
  trace::HostSpan span;
  trace::Arrows arrows;
};

/// Waits for commands to end, puts their times on the host's clock, and gives them to the reports.
///
/// Thread safety: none. No code of the program's runs inside it: what has been reported is left for
/// the caller to let go.
class Collector {
 public:
  enum class Depth {
    backlog,    ///< Looks at new commands, and at the oldest of each in-order queue.
    routine,    ///< Also at all of the other queues.
    last_look,  ///< At every command, and does not wait for the engine to see it end.
  };

  Collector();

  /// Moves pending commands out of `commands`, and older ones that have ended into it.
  void collect(std::vector<Posted>& commands, Depth depth);
  std::size_t pending() const { return pending_; }
  /// Reports the pending commands as they were last seen. Makes no driver call.
  void report_unfinished(std::vector<Posted>& commands);

  trace::Reports& reports() { return reports_; }

 private:
  /// A device's clock, tied to the host's.
  struct Clock {
    Nanoseconds offset = 0;
    Nanoseconds adjusted = 0;
    Nanoseconds busy_until = 0;

    Nanoseconds offset_for(const poller::Times& times, Nanoseconds called, Nanoseconds returned);
  };
  struct Line {
    std::deque<Posted> waiting;
    cl_ulong device_end = 0;  ///< Of the command last reported, and the same on the host's clock.
    Nanoseconds host_end = 0;
  };

  void revisit(Line& line, Depth depth, std::vector<Posted>& ended);
  bool report_if_ended(Posted& posted, Line& line, Depth depth);
  void set_times(Posted& posted, Line& line, const poller::Times& times);

  trace::Reports reports_;
  std::map<unsigned, Line> lines_;  ///< By queue number.
  std::map<const Device*, Clock> clocks_;
  std::size_t pending_ = 0;
};

}  // namespace clpulse::layer::reports
