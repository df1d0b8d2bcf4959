#include "tune/search.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "support/catch.hpp"

namespace clpulse::test {
namespace {

tune::Grid cube(std::size_t axes, std::size_t levels) {
  tune::Axis axis{std::vector<double>(levels)};
  std::iota(axis.values.begin(), axis.values.end(), 1);
  std::vector<std::uint64_t> codes(static_cast<std::size_t>(std::pow(levels, axes)));
  std::iota(codes.begin(), codes.end(), 0);
  return {std::vector(axes, axis), codes};
}

/// A bowl whose lowest point, of time 1, has level 4 on every axis. Some far points fail.
std::optional<double> bowl(const tune::Grid& grid, std::size_t point) {
  if (grid.level(point, 0) + grid.level(point, 1) < 2) return std::nullopt;
  double time = 1;
  for (const std::size_t axis : grid.varying_axes()) {
    time += std::pow(static_cast<double>(grid.level(point, axis)) - 4, 2) / 10;
  }
  return time;
}

std::vector<std::size_t> search_path(const tune::Grid& grid, tune::Budget budget,
                                     std::uint64_t seed) {
  tune::Search search(grid, budget, seed);
  std::vector<std::size_t> path;
  while (const auto point = search.next()) {
    search.report(*point, bowl(grid, *point));
    path.push_back(*point);
  }
  return path;
}

bool reaches_bottom(const tune::Grid& grid, const std::vector<std::size_t>& path) {
  return std::ranges::any_of(path, [&](std::size_t point) { return bowl(grid, point) == 1.0; });
}

std::size_t different(const std::vector<std::size_t>& path) {
  return std::set(path.begin(), path.end()).size();
}

TEST_CASE("the search finds in 40 tries what chance would miss nine times in ten") {
  const tune::Grid grid = cube(3, 8);
  const auto path = search_path(grid, {40}, 0);
  CHECK(different(path) == 40);
  CHECK(reaches_bottom(grid, path));
}

TEST_CASE("the search's seed decides its path") {
  const tune::Grid grid = cube(2, 8);
  CHECK(search_path(grid, {20}, 7) == search_path(grid, {20}, 7));
  CHECK(search_path(grid, {20}, 7) != search_path(grid, {20}, 8));
}

TEST_CASE("a budget that allows it, in tries or in time, tries every point once") {
  const tune::Grid grid = cube(2, 6);
  const auto path = search_path(grid, {1000, GENERATE(std::optional<double>(), 60.0)}, 0);
  CHECK(path.size() == 36);
  CHECK(different(path) == 36);
}

TEST_CASE("the search survives times that tell it nothing") {
  const tune::Grid grid = cube(2, 6);
  const auto time = GENERATE(std::optional<double>(), 0.0, 2.5);
  tune::Search search(grid, {30}, 0);
  std::set<std::size_t> seen;
  while (const auto point = search.next()) {
    search.report(*point, time);
    seen.insert(*point);
  }
  CHECK(seen.size() == 30);
}

#ifndef CLPULSE_SANITIZED  // Unoptimized linear algebra would take minutes.
TEST_CASE("the search finds one point in a million, with more results than its model holds") {
  const tune::Grid grid = cube(6, 10);
  const auto path = search_path(grid, {400}, 0);
  CHECK(different(path) == 400);
  CHECK(reaches_bottom(grid, path));
}
#endif

}  // namespace
}  // namespace clpulse::test
