#pragma once

#include <array>
#include <string_view>

namespace clpulse::simulate {

/// Holds the names of the modes, the one nearest the driver first, with commas between.
inline constexpr const char* kVariable = "CLPULSE_SIMULATE";

struct Mode {
  std::string_view name;
  std::string_view summary;
};

inline constexpr std::array kModes{
    Mode{"beignet", "Beignet 1.1: status advances only when asked, and threads are unsafe"},
    Mode{"on-demand", "status advances only when asked, under the real driver's name"},
    Mode{"needs-flush", "nothing starts until its queue is flushed"},
    Mode{"spin-wait", "waits burn a core"},
    Mode{"bad-timestamps", "timestamps are zero, constant, unordered or early"},
    Mode{"stuck", "kernels never end, nor do commands behind a failed user event"},
};

}  // namespace clpulse::simulate
