#include "clpulse/space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <ostream>
#include <set>

#include "tune/points.hpp"

namespace clpulse {
namespace {

using tune::local_names;

bool is_identifier(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

void add_parameter(tune::SpaceData& space, tune::Parameter parameter) {
  const auto refuse = [&](std::string_view why) {
    throw Error(CL_INVALID_VALUE, fmt::format("the parameter {} {}", parameter.name, why));
  };
  std::size_t size = parameter.values.size();
  if (size == 0) refuse("has no values, which leaves the space empty");
  for (const tune::Parameter& other : space.parameters) {
    if (other.name == parameter.name) refuse("is in the space already");
    size *= other.values.size();
  }
  if (size > Space::max_size) {
    refuse(fmt::format("takes the space to {} combinations, past the limit of {}; use fewer values",
                       size, +Space::max_size));
  }
  std::vector<std::int64_t> sorted = parameter.values;
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    refuse(fmt::format("has the value {} twice", *twice));
  }
  if (!parameter.is_macro && sorted.front() < 1) refuse("must have sizes from 1 up");
  space.parameters.push_back(std::move(parameter));
}

void require_macro_name(const std::string& name) {
  if (!is_identifier(name)) {
    throw Error(
        CL_INVALID_VALUE,
        fmt::format("\"{}\" is not a macro's name; use letters, digits and underscores", name));
  }
  if (std::ranges::count(local_names, name) > 0 || name == "time_ms" || name == "failure") {
    throw Error(CL_INVALID_VALUE, fmt::format("the tuner has its own use for the name {}", name));
  }
}

void require_one_word(const std::string& name, const std::string& value) {
  const auto needs_quoting = [](unsigned char c) {
    return c <= ' ' || c >= 0x7f || c == '"' || c == '\'' || c == '\\';
  };
  if (!value.empty() && std::ranges::none_of(value, needs_quoting)) return;
  throw Error(CL_INVALID_VALUE,
              fmt::format("the value \"{}\" of {} is not one word of ASCII without quotes or "
                          "backslashes; write uint for unsigned int, or use a typedef",
                          value, name));
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Range& range) {
  return stream << tune::range_text(range);
}

std::ostream& operator<<(std::ostream& stream, const Configuration& configuration) {
  return stream << configuration.name();
}

std::string tune::range_text(const Range& range) {
  std::string text = range.dimensions() == 0 ? "auto" : std::to_string(range[0]);
  for (cl_uint i = 1; i < range.dimensions(); ++i) text += 'x' + std::to_string(range[i]);
  return text;
}

std::size_t Configuration::index_of(std::string_view name) const {
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if ((*parameters_)[i].name == name) return i;
  }
  throw Error(CL_INVALID_VALUE, fmt::format("the configuration has no parameter \"{}\"", name));
}

std::string Configuration::text_at(std::size_t index) const {
  return (*parameters_)[index].text_of(values_[index]);
}

std::int64_t Configuration::operator[](std::string_view name) const {
  const std::size_t index = index_of(name);
  if ((*parameters_)[index].texts.empty()) return values_[index];
  throw Error(CL_INVALID_VALUE, fmt::format("the parameter {0} is text; use text(\"{0}\")", name));
}

std::string Configuration::text(std::string_view name) const { return text_at(index_of(name)); }

std::string Configuration::name() const {
  std::string name;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    name += fmt::format("{}{}={}", i > 0 ? " " : "", (*parameters_)[i].name, text_at(i));
  }
  return name;
}

std::string Configuration::build_options() const {
  std::string options;
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if (!(*parameters_)[i].is_macro) continue;
    options +=
        fmt::format("{}-D{}={}", options.empty() ? "" : " ", (*parameters_)[i].name, text_at(i));
  }
  return options;
}

Range Configuration::local() const {
  // Space::work_group adds them side by side.
  for (std::size_t i = 0; i < values_.size(); ++i) {
    if ((*parameters_)[i].name != local_names[0] || values_[i] == 0) continue;
    const auto has = [&](std::size_t dimension) {
      return i + dimension < values_.size() &&
             (*parameters_)[i + dimension].name == local_names[dimension];
    };
    if (!has(1)) return {values_[i]};
    if (!has(2)) return {values_[i], values_[i + 1]};
    return {values_[i], values_[i + 1], values_[i + 2]};
  }
  return {};
}

Space::Space() : data_(std::make_shared<tune::SpaceData>()) {}

Space& Space::define(std::string name, std::vector<std::int64_t> values) {
  require_macro_name(name);
  auto changed = std::make_shared<tune::SpaceData>(*data_);
  add_parameter(*changed, {std::move(name), std::move(values)});
  data_ = std::move(changed);
  return *this;
}

Space& Space::define_text(std::string name, std::vector<std::string> values) {
  require_macro_name(name);
  std::set<std::string_view> seen;
  for (const std::string& value : values) {
    require_one_word(name, value);
    if (seen.insert(value).second) continue;
    throw Error(CL_INVALID_VALUE,
                fmt::format("the parameter {} has the value {} twice", name, value));
  }
  std::vector<std::int64_t> positions(values.size());
  std::iota(positions.begin(), positions.end(), 0);
  auto changed = std::make_shared<tune::SpaceData>(*data_);
  add_parameter(*changed, {std::move(name), std::move(positions), true, std::move(values)});
  data_ = std::move(changed);
  return *this;
}

Space& Space::default_to(std::string configuration) {
  auto changed = std::make_shared<tune::SpaceData>(*data_);
  changed->default_name = std::move(configuration);
  data_ = std::move(changed);
  return *this;
}

Space& Space::work_group(const std::vector<std::size_t>& x, const std::vector<std::size_t>& y,
                         const std::vector<std::size_t>& z) {
  const std::array lists{&x, &y, &z};
  const std::size_t dimensions = !z.empty() ? 3 : !y.empty() ? 2 : 1;
  auto changed = std::make_shared<tune::SpaceData>(*data_);
  for (std::size_t i = 0; i < dimensions; ++i) {
    add_parameter(*changed,
                  {std::string(local_names[i]), {lists[i]->begin(), lists[i]->end()}, false});
  }
  data_ = std::move(changed);
  return *this;
}

Space& Space::require(std::function<bool(const Configuration&)> constraint) {
  if (!constraint) throw Error(CL_INVALID_VALUE, "the constraint is an empty function");
  auto changed = std::make_shared<tune::SpaceData>(*data_);
  changed->constraints.push_back(std::move(constraint));
  data_ = std::move(changed);
  return *this;
}

}  // namespace clpulse
