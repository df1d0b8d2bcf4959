#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "tune/features.hpp"
#include "tune/grid.hpp"
#include "tune/model.hpp"

namespace clpulse::tune {

struct Budget {
  std::size_t tries;
  std::optional<double> seconds;  ///< The search's caller keeps the time.
};

/// Chooses which point of a grid to try next. It never repeats one, so given time it tries all.
///
/// It starts with a spread of points. Then it takes the point that a model of speed
/// expects to improve most on the best so far. The model sees a bounded number of results and of
/// candidates, so the cost of a try grows with neither the grid nor the budget. One seed and the
/// same times give the same points.
///
/// Thread safety: none. The grid must outlive it.
class Search {
 public:
  /// With a budget that is sure to cover the grid, the points simply come in order.
  Search(const Grid& grid, Budget budget, std::uint64_t seed);

  /// An untried point, or nothing once the budget or the grid is used up.
  std::optional<std::size_t> next();
  /// Records the time of an untried point, from next() or not. A failure has none.
  void report(std::size_t point, std::optional<double> time);

 private:
  struct Result {
    std::size_t point;
    double speed;  ///< 0 for a failure.
  };

  std::size_t first_untried(std::size_t from) const;
  std::size_t any_untried() { return first_untried(random_() % grid_.size()); }
  std::size_t spread_start();
  std::size_t guided();
  std::optional<std::size_t> most_promising(const std::function<bool(std::size_t)>& in_region);
  void update_model();
  void rebuild_model();
  void fill_pool();
  void add_to_pool(const std::vector<std::size_t>& points, std::size_t limit);
  std::vector<double> scores() const;

  const Grid& grid_;
  Budget budget_;
  std::mt19937_64 random_;
  std::vector<bool> tried_;
  std::vector<Result> results_;
  Result best_{};

  // Made when first needed: an exhaustive search has no use for them.
  std::unique_ptr<Features> features_;
  std::unique_ptr<Model> model_;
  std::vector<Result> modelled_;   ///< The model's observations, in its order.
  std::size_t absorbed_ = 0;       ///< How many of results_ the model has been offered.
  std::size_t rebuild_at_ = 0;     ///< The count of results at which the model is next rebuilt.
  std::vector<std::size_t> pool_;  ///< The model's candidates, in its order.
  std::vector<bool> pooled_;
};

}  // namespace clpulse::tune
