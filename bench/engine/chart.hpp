#pragma once

#include <string>
#include <vector>

namespace clpulse::bench {

struct Point {
  std::string label;
  double cpu_percent;
  double delay_microseconds;
  bool ours;
};

/// Delay against CPU, as SVG.
std::string draw_chart(const std::vector<Point>& points);

}  // namespace clpulse::bench
