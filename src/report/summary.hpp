#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "report/idle.hpp"
#include "report/tallies.hpp"
#include "report/waiting_habits.hpp"

namespace clpulse::report {

/// What the devices of one process, or of all, did. Each time is summed over the devices.
struct DeviceTotals {
  /// From the first command's enqueue to the last one's end.
  Nanoseconds span = 0;
  Nanoseconds busy = 0;
  /// In these two, commands that ran at once count once.
  Nanoseconds computing = 0;
  Nanoseconds transferring = 0;
  IdleCauses idle;

  /// The time in which a device did both.
  Nanoseconds overlap() const { return std::max<Nanoseconds>(computing + transferring - busy, 0); }
};

struct Totals : DeviceTotals {
  std::array<Nanoseconds, 4> phases{};
  Nanoseconds compile_waits = 0;
  Nanoseconds builds = 0;
  Nanoseconds first_source_builds = 0;
  Nanoseconds repeated_builds = 0;
  std::uint64_t repeated_build_count = 0;
  Nanoseconds callbacks = 0;
  std::uint64_t callback_count = 0;

  Nanoseconds of(Phase phase) const { return phases[static_cast<std::size_t>(phase)]; }
};

struct BuildTotal {
  std::uint64_t count = 0;
  std::uint64_t repeated = 0;
  Nanoseconds total = 0;
};

struct RangeTotal {
  std::uint64_t count = 0;
  Nanoseconds on_host = 0;
  /// These include the ranges inside it.
  std::uint64_t commands = 0;
  std::array<Nanoseconds, 4> phases{};
};

/// What is known of a run beyond its commands and spans.
struct RunFacts {
  std::optional<Nanoseconds> wall_time;
  std::optional<std::uint64_t> peak_memory;
  std::vector<CallTotal> calls;
  /// A sentence for each thing that the figures leave out.
  std::set<std::string> unseen;
  /// False if only the commands' lengths are known, and not when they ran.
  bool has_exact_times = true;
};

/// Adds up the commands of one process or several. Its memory does not grow with their number.
///
/// Thread safety: none.
class Summary {
 public:
  void add(const Command& command, const ProcessLabel* process = nullptr);
  /// More of this process's timed launch that was added last, with no wait between them.
  void add_repeats(Command launch, std::span<const CommandTimes> repeats);
  void add(const HostSpan& span);
  /// Frees most of the memory of the processes so far, for when they have no more commands.
  void compact();

  std::vector<SummaryRow> rows() const { return tallies_.rows(); }
  Totals totals() const;
  std::vector<std::pair<const ProcessLabel*, DeviceTotals>> processes() const;
  /// By the names of the program's kernels.
  const std::map<std::string_view, BuildTotal>& builds() const { return builds_; }
  std::map<std::string_view, RangeTotal> ranges() const;
  /// How many commands and builds failed with each error.
  const std::map<cl_int, std::uint64_t>& failures() const { return failures_; }
  const WaitingHabits& habits() const { return habits_; }

  RunFacts facts;

 private:
  struct DeviceUse {
    IdleTime all;
    IdleTime computing;
    IdleTime transferring;
  };
  struct ProcessUse {
    Nanoseconds first = 0;
    Nanoseconds last = 0;
    std::map<const DeviceLabel*, DeviceUse> devices;
  };

  Tallies tallies_;
  WaitingHabits habits_;
  IdleTime building_;
  std::map<const ProcessLabel*, ProcessUse> processes_;
  std::map<std::string_view, BuildTotal> builds_;
  std::map<std::string_view, RangeTotal> ranges_;  ///< Without the ranges inside.
  std::map<cl_int, std::uint64_t> failures_;
  Totals host_;
};

/// The summary for people, with no newline at its end.
std::string summary_text(const Summary& summary, std::string_view title);

}  // namespace clpulse::report
