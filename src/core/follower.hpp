#pragma once

#include <CL/cl.h>

#include <array>
#include <string_view>

#include "clpulse/timestamps.hpp"
#include "poller/records.hpp"

namespace clpulse::core {

/// How many followers an observer is told of in one call.
inline constexpr std::size_t kMostEndedTogether = 32;

/// A launch with no record of its own (series.hpp). It owns the driver's reference to its event.
struct Follower {
  cl_event event = nullptr;
  poller::Position position{};

  // The observer sets these. Their text lasts.

  Instant enqueued;
  std::string_view kernel;
  std::array<std::size_t, 3> global;
  std::array<std::size_t, 3> local;
  std::string_view range;
  unsigned range_number = 0;
};

}  // namespace clpulse::core
