#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tune/grid.hpp"

namespace clpulse::tune {

/// Whether a value is a count other than zero or a power of two.
bool is_unaligned(double value);

/// Describes a grid's points by the traits that hardware responds to: each parameter's identity,
/// its magnitude and its alignment. Two points differ in a trait by the difference of its
/// numbers, capped at 1.
///
/// Thread safety: immutable. The grid must outlive it.
class Features {
 public:
  explicit Features(const Grid& grid);

  std::size_t count() const { return traits_.size(); }
  /// The count() traits of each point in turn.
  std::vector<float> of(std::span<const std::size_t> points) const;
  /// How much each trait is thought to matter before anything has been measured.
  std::vector<double> prior_weights() const;

 private:
  struct Trait {
    std::size_t axis;
    std::vector<float> by_level;
    double share;  ///< Of its axis's weight.
  };
  void add_traits(std::size_t axis);

  const Grid& grid_;
  std::vector<Trait> traits_;
};

}  // namespace clpulse::tune
