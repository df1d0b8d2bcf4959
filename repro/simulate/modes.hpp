#pragma once

#include <array>
#include <string_view>

namespace clpulse::simulate {

/// Holds the names of the modes, the one nearest the driver first, with commas between.
inline constexpr const char* kVariable = "CLPULSE_SIMULATE";

/// If it is set, bad-timestamps has only the fault that it names.
inline constexpr const char* kTimestampFaultVariable = "CLPULSE_TIMESTAMP_FAULT";

/// The seed of reorder.
inline constexpr const char* kSeedVariable = "CLPULSE_REORDER_SEED";

struct Mode {
  std::string_view name;
  std::string_view summary;
};

inline constexpr std::array kModes{
    Mode{"beignet", "Beignet 1.1: status advances only when asked, and threads are unsafe"},
    Mode{"intel-gpu", "a model of Intel's GPU driver: it spins, and a query can block"},
    Mode{"amd-gpu", "a model of AMD's ROCm: commands complete in batches"},
    Mode{"mesa", "a model of Mesa's rusticl: nothing starts unflushed, and batches end as one"},
    Mode{"reorder", "commands start as late as is legal, in a seeded order"},
    Mode{"on-demand", "status advances only when asked, under the real driver's name"},
    Mode{"needs-flush", "nothing starts until its queue is flushed"},
    Mode{"spin-wait", "waits burn a core"},
    Mode{"bad-timestamps", "timestamps are impossible, late, or in another unit"},
    Mode{"stuck", "kernels never end, nor do commands behind a failed user event"},
};

}  // namespace clpulse::simulate
