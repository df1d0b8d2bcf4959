#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "report/durations.hpp"
#include "report/idle.hpp"

namespace clpulse::report {

/// A kernel at one work-group size, or one kind of transfer, on one device.
struct SummaryRow {
  const DeviceLabel* device = nullptr;
  Phase phase = Phase::other;
  std::string_view kind;
  std::string_view kernel;
  Sizes local{};
  /// The commands that completed and were timed. The figures below are theirs.
  std::uint64_t count = 0;
  Nanoseconds total = 0;
  Nanoseconds median = 0;
  Nanoseconds p99 = 0;
  std::uint64_t bytes = 0;
  Nanoseconds compile_wait = 0;
  std::uint64_t failed = 0;
  /// Those that had not ended, or ended on a queue without profiling.
  std::uint64_t untimed = 0;
  TimeSource source = TimeSource::unknown;  ///< The least exact.

  /// Zero if it moved nothing.
  double bytes_per_second() const;
};

struct Totals {
  Nanoseconds builds = 0;
  Nanoseconds compile_waits = 0;
  std::array<Nanoseconds, 4> phases{};
  Nanoseconds idle = 0;  ///< Summed over devices.
  Nanoseconds callbacks = 0;
  std::uint64_t callback_count = 0;

  Nanoseconds of(Phase phase) const { return phases[static_cast<std::size_t>(phase)]; }
};

/// Adds up commands. Its memory grows with the number of rows only.
///
/// Thread safety: none.
class Summary {
 public:
  void add(const Command& command);
  void add(const HostSpan& span);

  /// By device, phase, name and work-group size.
  std::vector<SummaryRow> rows() const;
  Totals totals() const;

 private:
  using Key = std::tuple<unsigned, Phase, std::string_view, std::string_view, Sizes>;
  struct Tally {
    SummaryRow row;
    Durations durations;
    /// A first launch that only the host timed, and so with any compilation inside it.
    std::optional<Nanoseconds> doubtful;
  };

  Tally& tally_for(const Command& command);

  std::map<Key, Tally> tallies_;
  Tally* latest_ = nullptr;
  std::map<const DeviceLabel*, IdleTime> idle_;
  Totals host_;
};

/// The summary for people, with no newline at its end.
std::string summary_text(const Summary& summary, std::string_view title);

}  // namespace clpulse::report
