#include "tune/nearest.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

namespace clpulse::tune {
namespace {

// Sizes act by their ratios: 256 is as near to 512 as 1024 is.
std::vector<double> logarithms_of(std::string_view shape) {
  std::vector<double> logarithms;
  for (const auto size : std::views::split(shape, 'x')) {
    double value = 0;
    std::from_chars(size.data(), size.data() + size.size(), value);
    logarithms.push_back(std::log2(std::max(0.5, value)));
  }
  return logarithms;
}

std::string origin_of(const store::Subject& found, const store::Subject& wanted) {
  std::string text;
  if (found.shape != wanted.shape) text += " at shape " + found.shape;
  if (found.driver != wanted.driver) text += " under driver " + found.driver;
  if (found.compute_units != wanted.compute_units && found.compute_units != 0)
    text += fmt::format(" with {} compute units", found.compute_units);
  return "the winner" + (text.empty() ? " in another space, or on another platform" : text);
}

}  // namespace

std::vector<Neighbour> nearest_winners(const store::Subject& wanted,
                                       const std::vector<store::Tuning>& known) {
  const std::vector<double> target = logarithms_of(wanted.shape);
  std::multimap<std::tuple<double, bool, std::int64_t>, Neighbour> by_distance;
  for (const auto& [subject, checks, winner, trials, parts] : known) {
    if (!winner || subject.code != wanted.code || subject.device != wanted.device) continue;
    const std::vector<double> sizes = logarithms_of(subject.shape);
    if (sizes.size() != target.size()) continue;
    double distance = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) distance += std::abs(sizes[i] - target[i]);
    by_distance.emplace(
        std::tuple(distance, subject.driver != wanted.driver,
                   std::abs(subject.compute_units - wanted.compute_units)),
        Neighbour{winner->configuration,
                  subject.shape == wanted.shape ? Match::same_shape : Match::other_shape,
                  origin_of(subject, wanted)});
  }
  std::vector<Neighbour> nearest;
  std::set<std::string> seen;
  for (const auto& [distance, neighbour] : by_distance) {
    if (seen.insert(neighbour.configuration).second) nearest.push_back(neighbour);
  }
  return nearest;
}

}  // namespace clpulse::tune
