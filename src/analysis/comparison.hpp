#pragma once

#include <map>
#include <vector>

#include "report/durations.hpp"
#include "report/summary.hpp"

namespace clpulse::analysis {

/// A command's usual length in one run.
struct Measurement {
  std::uint64_t count = 0;
  report::Nanoseconds median = 0;
  double noise = 0;  ///< As a fraction of the median.
};

struct Change {
  enum class Verdict : std::uint8_t { slower, faster, appeared, went_away, same };

  std::string_view name;
  std::string size;
  Measurement base;
  Measurement next;
  /// Fractions of the base's median.
  double change = 0;
  double noise = 0;
  Verdict verdict = Verdict::same;
};

/// Compares two runs, by kernel and global size, and by kind and size of transfer. Its memory does
/// not grow with the number of commands.
///
/// Thread safety: none.
class Comparison {
 public:
  enum Run : std::uint8_t { kBase, kNext };

  /// All of the base's come first.
  void add(Run run, const report::Command& command, const report::ProcessLabel& process);

  /// By verdict, and then the most time at stake first.
  std::vector<Change> changes() const;
  /// For people, with no newline at its end.
  std::string text(bool has_exact_times) const;

 private:
  using Pair = std::array<report::Durations, 2>;
  struct Sized {
    Pair all;
    std::map<std::pair<report::Sizes, std::uint64_t>, Pair> by_size;
    Pair other_sizes;
    bool is_compute = false;
  };

  std::map<std::pair<std::string_view, std::string_view>, Sized> by_name_;
  std::array<report::Summary, 2> summaries_;
};

}  // namespace clpulse::analysis
