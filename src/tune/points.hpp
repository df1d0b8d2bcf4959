#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/key.hpp"
#include "clpulse/space.hpp"
#include "tune/grid.hpp"

namespace clpulse::tune {

inline constexpr std::array<std::string_view, 3> local_names{"local_x", "local_y", "local_z"};

struct Parameter {
  std::string name;
  std::vector<std::int64_t> values;
  bool is_macro = true;            ///< Or else a work-group size.
  std::vector<std::string> texts;  ///< If it has any, its values are positions among them.

  std::string text_of(std::int64_t value) const {
    return texts.empty() ? std::to_string(value) : texts[value];
  }
};

std::string range_text(const Range& range);

struct SpaceData {
  std::vector<Parameter> parameters;
  std::vector<std::function<bool(const Configuration&)>> constraints;
  std::optional<std::string> default_name;
};

/// The things that a tuning chooses among, numbered as in a Grid: the configurations of a space,
/// or some names. Each has a name, which is what the store keeps of it.
///
/// Thread safety: immutable.
class Points {
 public:
  /// Applies the constraints. Throws Error if they leave nothing.
  explicit Points(const Space& space);
  explicit Points(std::vector<std::string> candidates);

  /// The work-group sizes of at most `most_items` that divide `global` and are within `limits`.
  /// Point 0 is the driver's own choice, written as sizes of 0.
  static Points work_groups(const Range& global, const std::vector<std::size_t>& limits,
                            std::size_t most_items);

  const Grid& grid() const { return grid_; }
  /// Covers every point's name, and so what the constraints do.
  store::Key key() const;

  std::string name(std::size_t point) const;
  /// The parameters may come in any order.
  std::optional<std::size_t> find(std::string_view name) const;
  Configuration configuration(std::size_t point) const;
  /// The point's -D options, each after a space.
  std::string macros(std::size_t point) const;
  /// Empty for named candidates.
  std::vector<std::string> parameter_names() const;
  /// The one that the space names as its default, if any.
  const std::optional<std::size_t>& default_point() const { return default_point_; }

 private:
  explicit Points(const SpaceData& space);
  Grid enumerate(const SpaceData& space) const;

  std::vector<std::string> candidates_;
  std::shared_ptr<const std::vector<Parameter>> parameters_;
  Grid grid_;
  std::optional<std::size_t> default_point_;
};

}  // namespace clpulse::tune
