#include "engine/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace clpulse::bench {

std::string draw_chart(const std::vector<Point>& points) {
  constexpr int kTicks = 5;
  double cpu_step = 1;
  double delay_step = 5;
  for (const Point& point : points) {
    cpu_step = std::max(cpu_step, std::ceil(point.cpu_percent * 1.25 / kTicks));
    delay_step = std::max(delay_step, 5 * std::ceil(point.delay_microseconds * 1.1 / kTicks / 5));
  }
  const auto x = [&](double cpu) { return 60 + 540 * cpu / (cpu_step * kTicks); };
  const auto y = [&](double delay) { return 330 - 310 * delay / (delay_step * kTicks); };
  std::string svg =
      R"svg(<svg xmlns="http://www.w3.org/2000/svg" width="640" height="380" font-family="sans-serif" font-size="12">
<rect width="640" height="380" fill="white"/>
<text x="330" y="370" text-anchor="middle">Process CPU (% of a core)</text>
<text transform="translate(16 175) rotate(-90)" text-anchor="middle">Median delay from end to callback (µs)</text>
)svg";
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double cpu = tick * cpu_step;
    const double delay = tick * delay_step;
    svg += fmt::format(R"(<path d="M{0:.0f} 20V330M60 {1:.0f}H600" stroke="#ddd"/>)"
                       R"(<text x="{0:.0f}" y="347" text-anchor="middle">{2:.0f}</text>)"
                       R"(<text x="52" y="{1:.0f}" dy="4" text-anchor="end">{3:.0f}</text>)"
                       "\n",
                       x(cpu), y(delay), cpu, delay);
  }
  for (const Point& point : points) {
    svg += fmt::format(
        R"(<circle cx="{0:.0f}" cy="{1:.0f}" r="5" fill="{2}"/><text x="{0:.0f}" y="{1:.0f}" dx="8" dy="-4">{3}</text>)"
        "\n",
        x(point.cpu_percent), y(point.delay_microseconds), point.ours ? "#0b6bcb" : "#888",
        point.label);
  }
  return svg + "</svg>\n";
}

}  // namespace clpulse::bench
