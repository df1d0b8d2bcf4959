// The measuring side: one process runs one workload, and prints its figures as "name value" lines.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace clpulse::bench {

using Figures = std::map<std::string, double>;

/// `arguments` are the workload's name and its parameters.
Figures run_workload(const std::vector<std::string>& arguments);

inline double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values.at(
      static_cast<std::size_t>(share * static_cast<double>(values.size() - 1) + 0.499));
}

}  // namespace clpulse::bench
