// The rows of the Markdown table that the benchmark prints.
#pragma once

#include <functional>
#include <optional>

#include "engine/race.hpp"

namespace clpulse::bench {

struct Row {
  std::string work;
  std::string ours;
  std::string peer;
  double result = 0;
  std::string unit;
  /// Where the result lies with 90% confidence.
  std::optional<std::pair<double, double>> interval;
  /// The most that the result may be.
  std::optional<double> target;
};

void print_header();
void print(const Row& row);

/// A figure's median over the turns, its 20th and 80th percentiles, and for a time its median p99.
std::string shown(const Contender& contender, const std::string& figure);

/// Prints the row that `make` gives for the contender, and then for its baseline if it has one.
void print_for(const Contender& contender, const std::function<Row(const Contender&)>& make);

enum class Ratio {
  /// The median of the ratios of turns that ran together.
  paired,
  /// For figures that fall into groups, between which a median would jump.
  of_means,
};

/// Prints one contender's figure against another's, from a race run to `schedule`. A baseline adds
/// its own row, and one that sets the two builds against each other.
void print_ratio(const std::string& work, const Contender& contender, const Contender& its_peer,
                 const Schedule& schedule, std::optional<double> target,
                 Ratio ratio = Ratio::paired, const std::string& figure = "cost");
/// Nothing, unless the contender has a baseline.
void print_against_baseline(const Contender& contender, const Schedule& schedule, Ratio ratio,
                            const std::string& figure);

}  // namespace clpulse::bench
