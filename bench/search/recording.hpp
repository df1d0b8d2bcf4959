#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tune/grid.hpp"

namespace clpulse::bench {

/// A search space in which every point has been measured.
struct Recording {
  tune::Grid grid;
  std::vector<std::optional<double>> times;  ///< For each point; nothing for a failure.
  double best_time;
};

/// Reads a table with a column for each parameter and a column time_ms, which holds a time or
/// "failed". Columns after time_ms are notes, unless they are needed to tell the rows apart. The
/// order of rows and of parameters makes no difference. Throws std::runtime_error with the cause.
Recording read_recording(std::string_view text);

}  // namespace clpulse::bench
