#include "tune/search.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace clpulse::tune {
namespace {

constexpr std::size_t most_kept = 200;      // Results that a rebuilt model starts from.
constexpr std::size_t most_modelled = 256;  // And that it grows to before the next rebuild.
constexpr std::size_t pool_at_rebuild = 6144;
constexpr std::size_t most_pooled = 8192;  // The rest is for the neighbours of new leaders.

}  // namespace

Search::Search(const Grid& grid, Budget budget, std::uint64_t seed)
    : grid_(grid), budget_(budget), random_(seed), tried_(grid.size()) {}

void Search::report(std::size_t point, std::optional<double> time) {
  constexpr double shortest = 1e-12;
  tried_[point] = true;
  results_.push_back({point, time ? 1 / std::max(*time, shortest) : 0});
  if (results_.back().speed > best_.speed) best_ = results_.back();
}

std::optional<std::size_t> Search::next() {
  const std::size_t done = results_.size();
  if (done >= std::min(budget_.tries, grid_.size())) return std::nullopt;
  if (budget_.tries >= grid_.size() && !budget_.seconds) {
    return first_untried(done == 0 ? 0 : results_.back().point);
  }

  // Two starts for each parameter, but leave most of a small budget to the model.
  const std::size_t starts = std::clamp<std::size_t>(2 * grid_.varying_axes().size(), 10, 20);
  if (done < std::min(starts, budget_.tries / 3 + 2)) return spread_start();
  return best_.speed > 0 ? guided() : any_untried();
}

std::size_t Search::first_untried(std::size_t from) const {
  while (tried_[from]) from = (from + 1) % grid_.size();
  return from;
}

// Of some random points, the one whose values have been tried least. Powers of two come first,
// since they are what devices are built around.
std::size_t Search::spread_start() {
  constexpr int draws = 64;
  constexpr std::size_t unaligned_cost = 3;
  std::size_t choice = 0;
  std::size_t lowest = std::numeric_limits<std::size_t>::max();
  for (int draw = 0; draw < draws; ++draw) {
    const std::size_t point = any_untried();
    std::size_t cost = 0;
    for (const std::size_t axis : grid_.varying_axes()) {
      const std::size_t level = grid_.level(point, axis);
      const auto& [values, ordered] = grid_.axes()[axis];
      if (ordered && is_unaligned(values[level])) cost += unaligned_cost;
      cost += std::ranges::count(
          results_, level, [&](const Result& result) { return grid_.level(result.point, axis); });
    }
    if (cost < lowest) {
      lowest = cost;
      choice = point;
    }
  }
  return choice;
}

// One model of the whole grid has two blind spots, and each gets a share of the tries.
std::size_t Search::guided() {
  update_model();
  std::optional<std::size_t> choice;
  if (results_.size() % 2 == 1) {
    // A parameter may switch between algorithms, each with a peak of its own. So improve on the
    // best of the points that disagree with the leader about one parameter.
    const std::size_t axis = grid_.varying_axes()[random_() % grid_.varying_axes().size()];
    const std::size_t taken = grid_.level(best_.point, axis);
    choice = most_promising([&](std::size_t point) { return grid_.level(point, axis) != taken; });
  } else if (results_.size() % 4 == 0) {
    // The model smooths over narrow peaks. So look beside the leader, whatever it predicts.
    std::vector<std::size_t> nearby = grid_.neighbours(best_.point);
    nearby.push_back(best_.point);
    std::ranges::sort(nearby);
    choice = most_promising(
        [&](std::size_t point) { return std::ranges::binary_search(nearby, point); });
  }
  if (!choice) choice = most_promising([](std::size_t) { return true; });
  return choice ? *choice : any_untried();
}

std::optional<std::size_t> Search::most_promising(
    const std::function<bool(std::size_t)>& in_region) {
  const std::vector<double> known = scores();
  double target = std::ranges::min(known);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (in_region(modelled_[i].point)) target = std::max(target, known[i]);
  }
  const std::vector<float> gains = model_->improvements(known, target);
  std::optional<std::size_t> choice;
  float highest = -1;
  for (std::size_t i = 0; i < pool_.size(); ++i) {
    if (gains[i] > highest && !tried_[pool_[i]] && in_region(pool_[i])) {
      highest = gains[i];
      choice = pool_[i];
    }
  }
  return choice;
}

void Search::update_model() {
  if (results_.size() >= rebuild_at_) rebuild_model();
  for (; absorbed_ < results_.size(); ++absorbed_) {
    const Result& result = results_[absorbed_];
    modelled_.push_back(result);
    model_->observe(features_->of({&result.point, 1}));
    if (result.point == best_.point) add_to_pool(grid_.neighbours(result.point), most_pooled);
  }
}

void Search::rebuild_model() {
  if (!model_) {
    features_ = std::make_unique<Features>(grid_);
    model_ = std::make_unique<Model>(features_->prior_weights(), most_modelled,
                                     std::min(most_pooled, grid_.size()));
  }
  // Of many results, the fastest show the peaks and a sample of the others the land between.
  modelled_ = results_;
  const std::size_t kept = std::min(most_kept, modelled_.size());
  const std::size_t fastest = std::min(most_kept / 2, kept);
  std::ranges::partial_sort(modelled_, modelled_.begin() + static_cast<std::ptrdiff_t>(fastest),
                            [](const Result& a, const Result& b) {
                              return a.speed != b.speed ? a.speed > b.speed : a.point < b.point;
                            });
  for (std::size_t i = fastest; i < kept; ++i) {
    std::swap(modelled_[i], modelled_[i + random_() % (modelled_.size() - i)]);
  }
  modelled_.resize(kept);

  std::vector<std::size_t> points(kept);
  std::ranges::transform(modelled_, points.begin(), &Result::point);
  const std::vector<float> rows = features_->of(points);
  model_->learn(rows, scores());
  model_->reset(rows);
  fill_pool();
  absorbed_ = results_.size();
  rebuild_at_ = absorbed_ + std::min(absorbed_ / 5, most_modelled - kept);
}

void Search::fill_pool() {
  pool_.clear();
  pooled_.assign(grid_.size(), false);
  if (grid_.size() <= most_pooled) {
    std::vector<std::size_t> all(grid_.size());
    std::iota(all.begin(), all.end(), 0);
    add_to_pool(all, most_pooled);
    return;
  }
  // A third each: one change from a good result, two changes from the best, and anywhere.
  for (const Result& result : modelled_) {
    if (pool_.size() >= pool_at_rebuild / 3) break;
    add_to_pool(grid_.neighbours(result.point), pool_at_rebuild / 3);
  }
  std::vector<std::size_t> ring = grid_.neighbours(best_.point);
  while (!ring.empty() && pool_.size() < 2 * pool_at_rebuild / 3) {
    std::swap(ring[random_() % ring.size()], ring.back());
    add_to_pool(grid_.neighbours(ring.back()), 2 * pool_at_rebuild / 3);
    ring.pop_back();
  }
  std::vector<std::size_t> anywhere(pool_at_rebuild - pool_.size());
  for (std::size_t& point : anywhere) point = random_() % grid_.size();
  add_to_pool(anywhere, pool_at_rebuild);
}

void Search::add_to_pool(const std::vector<std::size_t>& points, std::size_t limit) {
  const std::size_t first = pool_.size();
  for (const std::size_t point : points) {
    if (pool_.size() >= limit || tried_[point] || pooled_[point]) continue;
    pooled_[point] = true;
    pool_.push_back(point);
  }
  model_->add_candidates(features_->of(std::span(pool_).subspan(first)));
}

std::vector<double> Search::scores() const {
  // Speed rather than time, so that the model spends nothing on how bad the bad points are. A
  // failure counts as the slowest success: zero would be a cliff beside the best points, which
  // often lie at the edge of what the device accepts.
  double slowest = best_.speed;
  for (const Result& result : modelled_) {
    if (result.speed > 0) slowest = std::min(slowest, result.speed);
  }
  std::vector<double> scores;
  scores.reserve(modelled_.size());
  for (const Result& result : modelled_) {
    scores.push_back(std::max(result.speed, slowest) / best_.speed);
  }
  return scores;
}

}  // namespace clpulse::tune
