#pragma once

#include <vector>

#include "report/records.hpp"

namespace clpulse::report {

/// A set of durations in bounded memory. Count and total are exact. Percentiles are exact up to
/// kMostExact values, and within 0.4% after that.
///
/// Thread safety: none.
class Durations {
 public:
  static constexpr std::size_t kMostExact = 1024;

  void add(Nanoseconds duration);

  std::uint64_t count() const { return count_; }
  Nanoseconds total() const { return total_; }
  /// Of an even count, the mean of the middle two. Zero if there are none.
  Nanoseconds median() const;
  /// The least value that 99% do not exceed. Zero if there are none.
  Nanoseconds p99() const { return at_rank((count_ * 99 + 99) / 100); }
  /// The least value that this share of them, from 0 to 1, do not exceed.
  Nanoseconds quantile(double share) const;

 private:
  /// Counts from 1.
  Nanoseconds at_rank(std::uint64_t rank) const;
  void count_in_bucket(Nanoseconds duration);

  std::uint64_t count_ = 0;
  Nanoseconds total_ = 0;
  Nanoseconds least_ = 0;
  Nanoseconds most_ = 0;
  std::vector<Nanoseconds> exact_;
  /// Those in `octaves_[n]` are 2 to the n wide.
  std::vector<std::vector<std::uint64_t>> octaves_;
};

}  // namespace clpulse::report
