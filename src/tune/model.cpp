#include "tune/model.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace clpulse::tune {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXf;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::MatrixXf;
using Eigen::VectorXd;
using Eigen::VectorXf;

constexpr double prior_noise = 0.01;  // As a share of the scores' variance.
constexpr double least_noise = 1e-3;  // Keeps the factor well conditioned in single precision.
constexpr double prior_spread = 1.5;  // Standard deviation of each weight's logarithm.

/// A row for each point and a column for each trait.
MatrixXf as_matrix(std::span<const float> points, Index traits) {
  const auto count = static_cast<Index>(points.size()) / traits;
  return Eigen::Map<const MatrixXf>(points.data(), traits, count).transpose();
}

/// The squared difference in one trait between the first `count` of `points` and `value`.
auto gaps(const MatrixXf& points, Index count, Index trait, float value) {
  return (points.col(trait).head(count).array() - value).square().min(1.0F);
}

/// From the first `count` of `points` to a row of `others`, in the units of matern().
ArrayXf distances(const MatrixXf& points, Index count, const MatrixXf& others, Index row,
                  const ArrayXd& weights) {
  ArrayXf sum = ArrayXf::Zero(count);
  for (Index trait = 0; trait < points.cols(); ++trait) {
    sum += static_cast<float>(3 * weights[trait]) * gaps(points, count, trait, others(row, trait));
  }
  return sum.sqrt();
}

ArrayXf matern(const ArrayXf& distance) { return (1 + distance) * (-distance).exp(); }

/// The Cholesky factor of the covariance of `points`. The last of `weights` is the noise.
MatrixXd covariance_factor(const MatrixXf& points, const ArrayXd& weights) {
  const Index count = points.rows();
  MatrixXd covariance(count, count);
  for (Index i = 0; i < count; ++i) {
    covariance.col(i) = matern(distances(points, count, points, i, weights)).cast<double>();
    covariance(i, i) += least_noise + weights[points.cols()];
  }
  return Eigen::LLT<MatrixXd>(covariance).matrixL();
}

/// Solves with the top left corner of a lower triangle.
MatrixXd whiten(const MatrixXd& factor, MatrixXd columns) {
  const Index count = columns.rows();
  factor.topLeftCorner(count, count).triangularView<Eigen::Lower>().solveInPlace(columns);
  return columns;
}

/// The likeliest constant mean and variance of some scores, and their whitened residuals.
struct Fit {
  double mean;
  double variance;
  VectorXd residuals;

  Fit(const MatrixXd& factor, std::span<const double> scores) {
    const auto count = static_cast<Index>(scores.size());
    MatrixXd columns = MatrixXd::Ones(count, 2);
    std::ranges::copy(scores, columns.data());
    columns = whiten(factor, std::move(columns));
    mean = columns.col(0).dot(columns.col(1)) / columns.col(1).squaredNorm();
    residuals = columns.col(0) - mean * columns.col(1);
    variance = std::max(residuals.squaredNorm() / static_cast<double>(count), 1e-12);
  }
};

/// The gradient of the log marginal likelihood in the logarithms of `weights`.
ArrayXd likelihood_gradient(const MatrixXf& points, std::span<const double> scores,
                            const ArrayXd& weights) {
  const Index count = points.rows();
  const MatrixXd factor = covariance_factor(points, weights);
  const Fit fit(factor, scores);
  const MatrixXd inverse_factor = whiten(factor, MatrixXd::Identity(count, count));

  ArrayXd gradient = ArrayXd::Zero(weights.size());
  VectorXd pull(count);  // The inverse covariance times the residuals.
  for (Index i = 0; i < count; ++i) {
    const Index below = count - i;
    pull[i] = inverse_factor.col(i).dot(fit.residuals);
    // The likelihood's slope in each covariance of point i with the points up to it.
    VectorXd slope = pull.head(i + 1) * (pull[i] / fit.variance);
    slope.noalias() -= inverse_factor.bottomLeftCorner(below, i + 1).transpose() *
                       inverse_factor.col(i).tail(below);
    gradient[points.cols()] += slope[i] / 2;
    const ArrayXf by_gap = -1.5F * (-distances(points, i, points, i, weights)).exp() *
                           slope.head(i).array().cast<float>();
    for (Index trait = 0; trait < points.cols(); ++trait) {
      gradient[trait] += (by_gap * gaps(points, i, trait, points(i, trait))).sum();
    }
  }
  return gradient * weights;
}

/// The mean of max(0, X) for a normal X.
float expected_excess(float mean, float deviation) {
  const float z = mean / deviation;
  if (z < -10) return 0;
  constexpr float root_half = std::numbers::sqrt2_v<float> / 2;
  const float density = root_half * std::numbers::inv_sqrtpi_v<float> * std::exp(-z * z / 2);
  return mean * std::erfc(-z * root_half) / 2 + deviation * density;
}

}  // namespace

struct Model::State {
  Index traits = 0;
  ArrayXd prior;    // A weight for each trait, and then the noise.
  ArrayXd weights;  // Likewise.

  Index observed = 0;
  MatrixXf points;
  MatrixXd factor;

  Index pooled = 0;
  MatrixXf candidates;
  MatrixXf projections;  // Each candidate's covariance with the points, whitened by the factor.
  ArrayXf explained;     // The squared length of each projection.

  /// Fills the projections on one point of the candidates from `first` on, which `rows` holds.
  void project(Index point, const MatrixXf& rows, Index first) {
    const Index count = pooled - first;
    const VectorXf earlier = factor.row(point).head(point).cast<float>();
    VectorXf column = matern(distances(rows, count, points, point, weights));
    column.noalias() -= projections.block(first, 0, count, point) * earlier;
    column /= static_cast<float>(factor(point, point));
    projections.col(point).segment(first, count) = column;
    explained.segment(first, count) += column.array().square();
  }
};

Model::Model(const std::vector<double>& prior_weights, std::size_t most_observations,
             std::size_t most_candidates)
    : state_(std::make_unique<State>()) {
  State& s = *state_;
  const auto observations = static_cast<Index>(most_observations);
  const auto candidates = static_cast<Index>(most_candidates);
  s.traits = static_cast<Index>(prior_weights.size());
  s.prior = ArrayXd::Constant(s.traits + 1, prior_noise);
  std::ranges::copy(prior_weights, s.prior.data());
  s.weights = s.prior;
  s.points.resize(observations, s.traits);
  s.factor.resize(observations, observations);
  s.candidates.resize(candidates, s.traits);
  s.projections.resize(candidates, observations);
  s.explained.resize(candidates);
}

Model::~Model() = default;

void Model::learn(std::span<const float> points, std::span<const double> scores) {
  State& s = *state_;
  const MatrixXf rows = as_matrix(points, s.traits);
  // Resilient propagation: each weight has a step of its own, which grows while its gradient
  // keeps its sign. It needs no line search, and each call goes on from the last.
  constexpr int rounds = 10;
  ArrayXd steps = ArrayXd::Constant(s.weights.size(), 0.25);
  ArrayXd previous = ArrayXd::Zero(s.weights.size());
  for (int round = 0; round < rounds; ++round) {
    ArrayXd gradient = likelihood_gradient(rows, scores, s.weights);
    for (Index i = 0; i < gradient.size(); ++i) {
      gradient[i] -= std::log(s.weights[i] / s.prior[i]) / (prior_spread * prior_spread);
      if (round > 0) steps[i] *= gradient[i] * previous[i] > 0 ? 1.2 : 0.5;
      s.weights[i] *= std::exp(std::copysign(steps[i], gradient[i]));
    }
    previous = gradient;
  }
}

void Model::reset(std::span<const float> points) {
  State& s = *state_;
  const MatrixXf rows = as_matrix(points, s.traits);
  s.observed = rows.rows();
  s.points.topRows(s.observed) = rows;
  s.factor.topLeftCorner(s.observed, s.observed) = covariance_factor(rows, s.weights);
  s.pooled = 0;
}

void Model::add_candidates(std::span<const float> points) {
  State& s = *state_;
  constexpr std::size_t batch = 256;  // A batch's projections stay in the processor's cache.
  while (!points.empty()) {
    const std::size_t taken = std::min(points.size(), batch * s.traits);
    const MatrixXf rows = as_matrix(points.first(taken), s.traits);
    points = points.subspan(taken);
    const Index first = s.pooled;
    s.pooled += rows.rows();
    s.candidates.middleRows(first, rows.rows()) = rows;
    s.explained.segment(first, rows.rows()).setZero();
    for (Index point = 0; point < s.observed; ++point) s.project(point, rows, first);
  }
}

void Model::observe(std::span<const float> point) {
  State& s = *state_;
  const Index row = s.observed++;
  s.points.middleRows(row, 1) = as_matrix(point, s.traits);
  const MatrixXd link =
      whiten(s.factor, matern(distances(s.points, row, s.points, row, s.weights)).cast<double>());
  s.factor.row(row).head(row) = link.col(0);
  s.factor(row, row) =
      std::sqrt(least_noise + std::max(1 + s.weights[s.traits] - link.col(0).squaredNorm(), 0.0));
  s.project(row, s.candidates, 0);
}

std::vector<float> Model::improvements(std::span<const double> scores, double target) const {
  const State& s = *state_;
  const Fit fit(s.factor, scores);
  const VectorXf residuals = fit.residuals.cast<float>();
  VectorXf excess = VectorXf::Constant(s.pooled, static_cast<float>(fit.mean - target));
  excess.noalias() += s.projections.block(0, 0, s.pooled, s.observed) * residuals;
  // The noise counts: it is mostly roughness of the space, which a try does reveal.
  const auto total = static_cast<float>(1 + least_noise + s.weights[s.traits]);
  const auto variance = static_cast<float>(fit.variance);
  std::vector<float> result(s.pooled);
  for (Index i = 0; i < s.pooled; ++i) {
    const float unexplained = std::max(total - s.explained[i], static_cast<float>(least_noise));
    result[i] = expected_excess(excess[i], std::sqrt(variance * unexplained));
  }
  return result;
}

}  // namespace clpulse::tune
