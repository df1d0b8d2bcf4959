#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace clpulse::bench {

inline double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(
      static_cast<std::size_t>(share * static_cast<double>(values.size() - 1) + 0.499));
}

inline double median(const std::vector<double>& values) { return quantile(values, 0.5); }

inline double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace clpulse::bench
