#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace clpulse::tune {

/// A Gaussian process that predicts a score for each of a pool of candidates.
///
/// Points are rows of traits (see Features). Their covariance is Matérn 3/2 in a distance that
/// weighs each trait, and the weights are learnt. With n observations and a pool of N, observe()
/// and improvements() cost n N, and reset() costs n times as much.
///
/// Thread safety: none.
class Model {
 public:
  Model(const std::vector<double>& prior_weights, std::size_t most_observations,
        std::size_t most_candidates);
  ~Model();

  /// Moves the weights and the noise toward the most probable ones. Call reset() next.
  void learn(std::span<const float> points, std::span<const double> scores);
  /// Replaces the observed points, and empties the pool.
  void reset(std::span<const float> points);
  void add_candidates(std::span<const float> points);
  void observe(std::span<const float> point);

  /// By how much each candidate is expected to beat `target`. `scores` has one entry for each
  /// observed point.
  std::vector<float> improvements(std::span<const double> scores, double target) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace clpulse::tune
