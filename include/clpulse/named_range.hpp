#pragma once

#include <cstdint>
#include <string_view>

#include "clpulse/handle.hpp"

namespace clpulse {

/// Names a span of the program, from its construction to its end. In the reports of `clpulse run`,
/// the commands that this thread enqueues meanwhile are totalled under the name, and the timeline
/// shows it. Ranges nest. With no report on, it does nothing.
///
/// Thread safety: distinct objects are safe, a shared one is not. Any thread may end it.
class CLPULSE_API NamedRange {
 public:
  /// The name is copied.
  explicit NamedRange(std::string_view name) noexcept;
  NamedRange(const NamedRange&) = delete;
  NamedRange& operator=(const NamedRange&) = delete;
  ~NamedRange() { end(); }

  /// Ends it early. Later calls do nothing.
  void end() noexcept;

 private:
  std::uint64_t handle_ = 0;
};

}  // namespace clpulse
