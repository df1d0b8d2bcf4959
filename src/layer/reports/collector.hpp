#pragma once

#include <map>
#include <vector>

#include "layer/reports/posted.hpp"
#include "report/reports.hpp"

namespace clpulse::layer::reports {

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

  /// Moves pending commands out of `commands`. What older ones held goes to `spent` as they end.
  void collect(std::vector<Posted>& commands, Depth depth, std::vector<Holdings>& spent);
  std::size_t pending() const { return pending_; }
  /// Reports the pending commands as they were last seen. Makes no driver call.
  void report_unfinished(std::vector<Posted>& commands);

  report::Reports& reports() { return reports_; }

 private:
  /// A device's clock, tied to the host's.
  struct Clock {
    Nanoseconds offset = 0;
    Nanoseconds adjusted = 0;
    Nanoseconds busy_until = 0;

    Nanoseconds offset_for(const poller::Times& times, Nanoseconds called, Nanoseconds returned);
  };
  struct Line {
    /// The first `reported` are over. A deque would allocate for every few.
    std::vector<Posted> commands;
    std::size_t reported = 0;
    cl_ulong device_end = 0;  ///< Of the command last reported, and the same on the host's clock.
    Nanoseconds host_end = 0;

    std::span<Posted> waiting() { return std::span(commands).subspan(reported); }
  };

  void revisit(Line& line, Depth depth, std::vector<Holdings>& spent);
  bool report_if_ended(Posted& posted, Line& line, Depth depth);
  void set_times(report::Command& command, const Posted& posted, Line& line,
                 const poller::Times& times);

  report::Reports reports_;
  const report::Arrows no_arrows_;
  std::map<unsigned, Line> lines_;  ///< By queue number.
  std::map<const Device*, Clock> clocks_;
  std::size_t pending_ = 0;
};

}  // namespace clpulse::layer::reports
