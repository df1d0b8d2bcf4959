#include "tune/grid.hpp"

#include <algorithm>
#include <numeric>

namespace clpulse::tune {

Grid::Grid(std::vector<Axis> axes, std::vector<std::uint64_t> codes)
    : axes_(std::move(axes)), strides_(axes_.size()), codes_(std::move(codes)) {
  std::uint64_t stride = 1;
  for (std::size_t axis = axes_.size(); axis-- > 0;) {
    strides_[axis] = stride;
    stride *= axes_[axis].values.size();
  }
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (axes_[axis].values.size() > 1) varying_axes_.push_back(axis);
  }
}

Grid Grid::of_names(std::size_t count) {
  std::vector<std::uint64_t> codes(count);
  std::iota(codes.begin(), codes.end(), 0);
  Axis axis{.values = {codes.begin(), codes.end()}, .ordered = false};
  return {{std::move(axis)}, std::move(codes)};
}

Grid Grid::part(std::size_t index, std::size_t count) const {
  const auto start_of = [&](std::size_t number) {
    return codes_.begin() + static_cast<std::ptrdiff_t>((number * size() + count - 1) / count);
  };
  Grid part(axes_, {start_of(index), start_of(index + 1)});
  std::erase_if(part.varying_axes_, [&](std::size_t axis) {
    for (std::size_t point = 1; point < part.size(); ++point) {
      if (part.level(point, axis) != part.level(0, axis)) return false;
    }
    return true;
  });
  return part;
}

std::optional<std::size_t> Grid::find_code(std::uint64_t code) const {
  const auto found = std::ranges::lower_bound(codes_, code);
  if (found == codes_.end() || *found != code) return std::nullopt;
  return found - codes_.begin();
}

std::optional<std::size_t> Grid::find(std::span<const std::size_t> levels) const {
  return find_code(
      std::inner_product(levels.begin(), levels.end(), strides_.begin(), std::uint64_t{0}));
}

std::vector<std::size_t> Grid::neighbours(std::size_t point) const {
  constexpr std::size_t nearby = 32;
  std::vector<std::size_t> found;
  const auto add = [&](std::uint64_t code) {
    if (const auto other = find_code(code)) found.push_back(*other);
  };
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    const std::size_t levels = axes_[axis].values.size();
    const std::size_t own = level(point, axis);
    for (std::size_t step = 1; step < levels; step += step < nearby ? 1 : step) {
      if (step <= own) add(codes_[point] - step * strides_[axis]);
      if (own + step < levels) add(codes_[point] + step * strides_[axis]);
    }
  }
  return found;
}

}  // namespace clpulse::tune
