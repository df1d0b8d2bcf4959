#include "tune/features.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace clpulse::tune {
namespace {

/// `trait` of each value, scaled to run from 0 to 1. Empty if it is the same for all.
template <typename Trait>
std::vector<float> unit_scaled(const std::vector<double>& values, Trait trait) {
  std::vector<double> raw(values.size());
  std::ranges::transform(values, raw.begin(), trait);
  const auto [low, high] = std::ranges::minmax(raw);
  std::vector<float> scaled;
  if (low == high) return scaled;
  scaled.reserve(raw.size());
  for (const double value : raw) scaled.push_back(static_cast<float>((value - low) / (high - low)));
  return scaled;
}

bool is_count(double value) { return value >= 0 && value < 0x1p53 && value == std::floor(value); }

/// Zero, which tends to mean "off", counts as one.
std::uint64_t as_count(double value) { return static_cast<std::uint64_t>(std::max(value, 1.0)); }

}  // namespace

bool is_unaligned(double value) { return is_count(value) && !std::has_single_bit(as_count(value)); }

Features::Features(const Grid& grid) : grid_(grid) {
  for (const std::size_t axis : grid.varying_axes()) add_traits(axis);
}

void Features::add_traits(std::size_t axis) {
  const auto& [values, ordered] = grid_.axes()[axis];
  const auto add = [&](std::vector<float> by_level, double share) {
    if (!by_level.empty()) traits_.push_back({axis, std::move(by_level), share});
  };
  // A value may be special in itself, as when it just fits a cache or the register file.
  std::vector<float> identity(values.size());
  std::iota(identity.begin(), identity.end(), 0.0F);
  const bool has_magnitude = ordered && values.size() > 2;
  add(std::move(identity), has_magnitude ? 0.15 : 0.5);
  if (!has_magnitude) return;

  if (!std::ranges::all_of(values, is_count)) {
    add(unit_scaled(values, [](double value) { return value; }), 1);
    return;
  }
  // Sizes act by their ratios: 16 is as far from 32 as 128 is from 256.
  add(unit_scaled(values, [](double value) { return std::log(std::max(value, 0.5)); }), 1);
  // Vector lanes, memory banks and problem sizes come in powers of two.
  if (std::ranges::none_of(values, is_unaligned)) return;
  add(unit_scaled(values, is_unaligned), 0.15);
  add(unit_scaled(values, [](double value) { return std::countr_zero(as_count(value)); }), 0.15);
}

std::vector<float> Features::of(std::span<const std::size_t> points) const {
  std::vector<float> rows;
  rows.reserve(points.size() * count());
  for (const std::size_t point : points) {
    for (const Trait& trait : traits_) {
      rows.push_back(trait.by_level[grid_.level(point, trait.axis)]);
    }
  }
  return rows;
}

std::vector<double> Features::prior_weights() const {
  // Divided among the axes, so that two random points are as alike in any number of dimensions.
  constexpr double total = 2.5;
  std::vector<double> weights;
  weights.reserve(count());
  for (const Trait& trait : traits_) {
    weights.push_back(total * trait.share / static_cast<double>(grid_.varying_axes().size()));
  }
  return weights;
}

}  // namespace clpulse::tune
