#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace clpulse::tune {

/// The values that one parameter may take. A level is a position in `values`.
struct Axis {
  std::vector<double> values;
  bool ordered = true;  ///< False for names, of which no two are closer than any others.
};

/// The allowed combinations of some axes' levels. A point is a number from 0 to size() - 1.
///
/// Each combination is kept as one code, whose digits are its levels, the last axis lowest.
///
/// Thread safety: immutable.
class Grid {
 public:
  /// `codes` must ascend, and the axes' sizes must have a product that fits in a code.
  Grid(std::vector<Axis> axes, std::vector<std::uint64_t> codes);
  /// One unordered axis, all of it allowed.
  static Grid of_names(std::size_t count);

  std::size_t size() const { return codes_.size(); }
  const std::vector<Axis>& axes() const { return axes_; }
  /// The axes that have more than one value.
  const std::vector<std::size_t>& varying_axes() const { return varying_axes_; }
  const std::vector<std::uint64_t>& codes() const { return codes_; }
  std::size_t level(std::size_t point, std::size_t axis) const {
    return codes_[point] / strides_[axis] % axes_[axis].values.size();
  }
  std::optional<std::size_t> find(std::span<const std::size_t> levels) const;

  /// The points that differ from `point` in one parameter. Along a long axis they are the nearby
  /// levels, and then ones at doubling distances.
  std::vector<std::size_t> neighbours(std::size_t point) const;

  /// One of `count` grids that have each point once between them. It may be empty. Each is a run
  /// of points, so that most neighbours, and points that share a build, stay together.
  Grid part(std::size_t index, std::size_t count) const;
  /// This grid's number for a point of another with the same axes.
  std::optional<std::size_t> find(const Grid& other, std::size_t point) const {
    return find_code(other.codes_[point]);
  }
  /// The same for a point that is known to be in both.
  std::size_t point_of(const Grid& other, std::size_t point) const {
    return find(other, point).value_or(0);
  }

 private:
  std::optional<std::size_t> find_code(std::uint64_t code) const;

  std::vector<Axis> axes_;
  std::vector<std::size_t> varying_axes_;
  std::vector<std::uint64_t> strides_;
  std::vector<std::uint64_t> codes_;
};

}  // namespace clpulse::tune
