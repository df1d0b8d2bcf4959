#include "tune/points.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace clpulse::tune {
namespace {

std::shared_ptr<const std::vector<std::string>> names_of(const SpaceData& space) {
  auto names = std::make_shared<std::vector<std::string>>();
  for (const Parameter& parameter : space.parameters) names->push_back(parameter.name);
  return names;
}

}  // namespace

Points::Points(const Space& space) : Points(*space.data_) {}

Points::Points(const SpaceData& space)
    : parameters_(space.parameters), parameter_names_(names_of(space)), grid_(enumerate(space)) {}

Points::Points(std::vector<std::string> candidates)
    : candidates_(std::move(candidates)),
      parameter_names_(names_of({})),
      grid_(Grid::of_names(candidates_.size())) {}

Points Points::work_groups(const Range& global, const std::vector<std::size_t>& limits,
                           std::size_t most_items) {
  SpaceData space;
  for (std::size_t i = 0; i < global.dimensions(); ++i) {
    Parameter parameter{std::string(local_names[i]), {0}, false};
    for (std::size_t size = 1; size <= std::min({global[i], limits.at(i), most_items}); ++size) {
      if (global[i] % size == 0) parameter.values.push_back(static_cast<std::int64_t>(size));
    }
    space.parameters.push_back(std::move(parameter));
  }
  space.constraints.emplace_back([most_items](const Configuration& configuration) {
    std::size_t items = 1;
    for (const std::int64_t size : configuration.values_) items *= size;
    return items > 0 ? items <= most_items : std::ranges::max(configuration.values_) == 0;
  });
  return Points(space);
}

Grid Points::enumerate(const SpaceData& space) const {
  if (parameters_.empty()) {
    throw Error(CL_INVALID_VALUE, "the space is empty; add to it with define() or work_group()");
  }
  std::vector<Axis> axes;
  std::uint64_t combinations = 1;
  Configuration current;
  current.names_ = parameter_names_;
  for (const Parameter& parameter : parameters_) {
    axes.push_back({{parameter.values.begin(), parameter.values.end()}});
    combinations *= parameter.values.size();
    current.values_.push_back(parameter.values.front());
  }

  std::vector<std::uint64_t> codes;
  std::vector<std::size_t> levels(axes.size());
  for (std::uint64_t code = 0; code < combinations; ++code) {
    if (std::ranges::all_of(space.constraints, [&](const auto& met) { return met(current); })) {
      codes.push_back(code);
    }
    for (std::size_t axis = axes.size(); axis-- > 0;) {
      if (++levels[axis] == axes[axis].values.size()) levels[axis] = 0;
      current.values_[axis] = parameters_[axis].values[levels[axis]];
      if (levels[axis] != 0) break;
    }
  }
  if (codes.empty()) {
    throw Error(CL_INVALID_VALUE,
                fmt::format("the space is empty: none of its {} combinations meets the constraints",
                            combinations));
  }
  return {std::move(axes), std::move(codes)};
}

store::Key Points::key() const {
  store::KeyBuilder key;
  for (const std::string& candidate : candidates_) key.add(candidate);
  for (const Parameter& parameter : parameters_) {
    key.add(parameter.name).add(parameter.values.size());
    for (const std::int64_t value : parameter.values) key.add(static_cast<std::uint64_t>(value));
  }
  std::string allowed(grid_.codes().back() + 1, '0');
  for (const std::uint64_t code : grid_.codes()) allowed[code] = '1';
  return key.add(store::digest(allowed)).key();
}

Configuration Points::configuration(std::size_t point) const {
  Configuration configuration;
  configuration.names_ = parameter_names_;
  for (std::size_t axis = 0; axis < parameters_.size(); ++axis) {
    configuration.values_.push_back(parameters_[axis].values[grid_.level(point, axis)]);
  }
  return configuration;
}

std::string Points::name(std::size_t point) const {
  if (parameters_.empty()) return candidates_[point];
  const std::vector<std::int64_t> values = configuration(point).values_;
  std::string name;
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    name += fmt::format("{}{}={}", axis > 0 ? " " : "", parameters_[axis].name, values[axis]);
  }
  return name;
}

std::string Points::macros(std::size_t point) const {
  const std::vector<std::int64_t> values = configuration(point).values_;
  std::string options;
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (!parameters_[axis].is_macro) continue;
    options += fmt::format(" -D{}={}", parameters_[axis].name, values[axis]);
  }
  return options;
}

std::optional<std::size_t> Points::find(std::string_view name) const {
  if (parameters_.empty()) {
    const auto found = std::ranges::find(candidates_, name);
    if (found == candidates_.end()) return std::nullopt;
    return found - candidates_.begin();
  }
  std::vector<std::size_t> levels;
  std::size_t position = 0;
  for (const Parameter& parameter : parameters_) {
    position = name.find('=', position);
    if (position++ == std::string_view::npos) return std::nullopt;
    std::int64_t value = 0;
    std::from_chars(name.data() + position, name.data() + name.size(), value);
    const auto found = std::ranges::find(parameter.values, value);
    if (found == parameter.values.end()) return std::nullopt;
    levels.push_back(found - parameter.values.begin());
  }
  const std::optional<std::size_t> point = grid_.find(levels);
  return point && this->name(*point) == name ? point : std::nullopt;
}

}  // namespace clpulse::tune
