#include "tune/points.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <sstream>

namespace clpulse::tune {

Points::Points(const Space& space) : Points(*space.data_) {}

Points::Points(const SpaceData& space)
    : parameters_(std::make_shared<std::vector<Parameter>>(space.parameters)),
      grid_(enumerate(space)) {
  if (!space.default_name) return;
  default_point_ = find(*space.default_name);
  if (default_point_) return;
  throw Error(CL_INVALID_VALUE,
              fmt::format("the default \"{}\" is not in the space; give each parameter one of its "
                          "values, within the constraints, as in \"{}\"",
                          *space.default_name, name(0)));
}

Points::Points(std::vector<std::string> candidates)
    : candidates_(std::move(candidates)),
      parameters_(std::make_shared<std::vector<Parameter>>()),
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
  if (space.parameters.empty()) {
    throw Error(CL_INVALID_VALUE, "the space is empty; add to it with define() or work_group()");
  }
  std::vector<Axis> axes;
  std::uint64_t combinations = 1;
  Configuration current;
  current.parameters_ = parameters_;
  for (const Parameter& parameter : space.parameters) {
    axes.push_back({{parameter.values.begin(), parameter.values.end()}, parameter.texts.empty()});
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
      current.values_[axis] = space.parameters[axis].values[levels[axis]];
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
  for (const Parameter& parameter : *parameters_) {
    key.add(parameter.name).add(parameter.values.size());
    for (const std::string& text : parameter.texts) key.add(text);
    for (const std::int64_t value : parameter.values) key.add(static_cast<std::uint64_t>(value));
  }
  std::string allowed(grid_.codes().back() + 1, '0');
  for (const std::uint64_t code : grid_.codes()) allowed[code] = '1';
  return key.add(store::digest(allowed)).key();
}

Configuration Points::configuration(std::size_t point) const {
  Configuration configuration;
  configuration.parameters_ = parameters_;
  for (std::size_t axis = 0; axis < parameters_->size(); ++axis) {
    configuration.values_.push_back((*parameters_)[axis].values[grid_.level(point, axis)]);
  }
  return configuration;
}

std::string Points::name(std::size_t point) const {
  return parameters_->empty() ? candidates_[point] : configuration(point).name();
}

std::string Points::macros(std::size_t point) const {
  const std::string options = configuration(point).build_options();
  return options.empty() ? options : ' ' + options;
}

std::vector<std::string> Points::parameter_names() const {
  std::vector<std::string> names;
  std::ranges::transform(*parameters_, std::back_inserter(names), &Parameter::name);
  return names;
}

std::optional<std::size_t> Points::find(std::string_view name) const {
  if (parameters_->empty()) {
    const auto found = std::ranges::find(candidates_, name);
    if (found == candidates_.end()) return std::nullopt;
    return found - candidates_.begin();
  }
  std::istringstream stream{std::string(name)};
  const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
  if (words.size() != parameters_->size()) return std::nullopt;
  std::vector<std::size_t> levels;
  for (const Parameter& parameter : *parameters_) {
    const std::string start = parameter.name + '=';
    const auto word = std::ranges::find_if(
        words, [&](const std::string& each) { return each.starts_with(start); });
    if (word == words.end()) return std::nullopt;
    const auto found =
        std::ranges::find(parameter.values, word->substr(start.size()),
                          [&](std::int64_t each) { return parameter.text_of(each); });
    if (found == parameter.values.end()) return std::nullopt;
    levels.push_back(found - parameter.values.begin());
  }
  return grid_.find(levels);
}

}  // namespace clpulse::tune
