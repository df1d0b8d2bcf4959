#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "report/durations.hpp"

namespace clpulse::report {

struct Figures {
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
  bool zero_copy = false;
};

/// A kernel at one work-group size, or one kind of transfer, on one device.
struct SummaryRow : Figures {
  const DeviceLabel* device = nullptr;
  Phase phase = Phase::other;
  std::string_view kind;
  std::string_view kernel;
  Sizes local{};
  /// The first few global sizes that it had, and then all the others under no size.
  std::vector<std::pair<Sizes, Figures>> by_global_size;

  /// Zero if it copied nothing.
  double bytes_per_second() const;
};

/// Adds commands up into rows. Its memory grows with the number of rows only.
///
/// Thread safety: none.
class Tallies {
 public:
  static constexpr std::size_t kMostGlobalSizes = 6;

  void add(const Command& command);
  /// By device, phase, name and work-group size.
  std::vector<SummaryRow> rows() const;

 private:
  struct Tally {
    Figures sums;
    Durations durations;
    /// A first launch that only the host timed, and so with any compilation inside it.
    std::optional<Nanoseconds> doubtful;

    void add(const Command& command);
    Figures figures() const;
  };
  struct Entry {
    SummaryRow row;
    Tally all;
    /// While there is only one, its tally is `all`.
    std::vector<std::pair<Sizes, Tally>> by_global_size;

    void add(const Command& command);
  };
  using Key =
      std::tuple<unsigned, std::string_view, Phase, std::string_view, std::string_view, Sizes>;

  std::map<Key, Entry> entries_;
  Entry* latest_ = nullptr;
};

}  // namespace clpulse::report
