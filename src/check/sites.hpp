// Where the program made a call. Any thread may call these.
#pragma once

#include "check/finding.hpp"

namespace clpulse::check {

/// Equal stacks have one Site, which is never destroyed.
struct Site {
  std::vector<Frame> stack;
};

/// The callers of the function whose frame is at `anchor`. Null without memory,
/// or past the limit on sites. No lock may be held, since it can take the dynamic linker's.
const Site* site_above(const void* anchor) noexcept;

}  // namespace clpulse::check
