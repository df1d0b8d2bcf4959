// What the store, and a file of tunings, hold about one problem.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/key.hpp"

namespace clpulse::store {

/// What was tuned, and where.
struct Subject {
  Key key;  ///< Covers the code, the choices, the shape, the device and its driver.
  /// 0 for what clpulse 0.1 stored, which serves any number.
  std::int64_t compute_units = 0;
  Key code;  ///< Covers the code alone. Empty if that is not known.
  std::string name;
  std::string shape;
  std::string device;
  std::string driver;

  /// Under which its results are stored.
  Key full_key() const {
    return compute_units == 0 ? key : KeyBuilder().add(key).add(compute_units).key();
  }
  bool operator==(const Subject&) const = default;
};

/// One configuration that the tuner tried.
struct Trial {
  /// Begins the `failure` of a trial that has not ended, which is then a note on who runs it.
  static constexpr std::string_view kUnderWay = "\ttrying ";

  std::string configuration;      ///< The parameters' values, in the tuner's own notation.
  std::optional<double> time_ns;  ///< Empty if it failed.
  std::string failure;
  bool operator==(const Trial&) const = default;
};

struct Winner {
  std::string name;  ///< For people, as are `shape` and `device`.
  std::string shape;
  std::string device;
  std::string configuration;  ///< As in Trial. `clpulse cache list` prints it, so keep it legible.
  double time_ns = 0;
  bool operator==(const Winner&) const = default;
};

/// One process's share of a space. `number` counts from 1.
struct Part {
  std::int64_t number = 1;
  std::int64_t count = 1;
  bool operator==(const Part&) const = default;
};

struct FinishedPart {
  Part part;
  std::string leader;  ///< Empty if nothing in it works.
  bool operator==(const FinishedPart&) const = default;
};

struct Tuning {
  Subject subject;
  std::string checks;  ///< How the results were checked. Empty if they were not.
  std::optional<Winner> winner;
  std::vector<Trial> trials;  ///< In the order in which they first arrived.
  std::vector<FinishedPart> parts;
  bool operator==(const Tuning&) const = default;
};

}  // namespace clpulse::store
