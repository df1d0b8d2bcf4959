#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "clpulse/handle.hpp"
#include "clpulse/space.hpp"
#include "clpulse/tunable.hpp"
#include "clpulse/tuning.hpp"

namespace clpulse {

struct TuneOptions {
  /// The budget of each tuning. With neither set, it is 200 tries. Time is checked between runs:
  /// the first try, the one under way and a short final are always completed.
  std::optional<std::size_t> max_tries{};
  std::optional<double> max_seconds{};
  std::uint64_t seed = 0;
  /// Called on the tuning thread. To stop, throw: the exception passes through, the outputs are
  /// restored, and the next call resumes.
  std::function<void(const TuneProgress&)> progress{};
  /// Where the store is. By default in CLPULSE_CACHE_DIR, or else under XDG_CACHE_HOME.
  std::filesystem::path cache_folder{};
  /// Discards what is stored about each problem when this Tuner first meets it.
  bool retune = false;
  /// Never benchmarks. A problem with no winner gets the nearest valid one, or else the caller's
  /// default, and Tuning::match() says which.
  bool look_up_only = false;
  /// A file from export_tunings(), whose winners serve where the store has none. It is only read.
  std::filesystem::path defaults{};
};

/// Writes the store's winners, and the trials of unfinished tunings, as JSON. Returns how many
/// tunings that is. Both functions throw Error with the cause, and any thread may call them.
CLPULSE_API std::size_t export_tunings(const std::filesystem::path& file,
                                       const std::filesystem::path& cache_folder = {});
/// Adds such files to the store, and replaces none of its winners. Returns how many tunings added
/// something. If one file is damaged or from a newer clpulse, nothing changes.
CLPULSE_API std::size_t import_tunings(const std::vector<std::filesystem::path>& files,
                                       const std::filesystem::path& cache_folder = {});

/// Finds the fastest correct way to do some work on one device, and remembers it across runs.
///
/// tune() returns the winner and leaves the outputs as they were. run() also enqueues the winner
/// once on `queue`, and does not wait for it. With a remembered winner neither blocks on the
/// device. Otherwise they finish `queue`, and block while they measure on a queue of their own; no
/// other thread may use the outputs meanwhile. If nothing works they throw Error with the reasons.
///
/// Thread safety: any number of threads at once. Copies share their memory. A process tunes one
/// problem at a time on a device, so threads that ask for the same one tune it once. The work
/// being tuned may itself use a Tuner, on the same thread and for another problem.
class CLPULSE_API Tuner {
 public:
  /// Whatever numbers decide which way is fastest, such as {bucket(rows), bucket(columns)}.
  using Shape = std::vector<std::size_t>;

  /// Throws Error for an invalid device, a budget that is not positive, or a file of defaults
  /// that cannot be read.
  explicit Tuner(Ref<cl_device_id> device, TuneOptions options = {});
  Tuner(const Tuner&) = default;
  Tuner& operator=(const Tuner&) = default;

  /// The work-group size of a kernel whose arguments are set. It compares the driver's own choice
  /// and every size that divides `global` and fits the device. The Tuner retains the kernel.
  /// A look-up that finds no winner gives `default_size`.
  Tuning tune(Ref<cl_command_queue> queue, Ref<cl_kernel> kernel, const Range& global,
              const Outputs& outputs, const Range& default_size = {}) const;
  Tuning run(Ref<cl_command_queue> queue, Ref<cl_kernel> kernel, const Range& global,
             const Outputs& outputs, const Range& default_size = {}) const;

  /// A kernel over a space.
  Tuning tune(Ref<cl_command_queue> queue, const TunableKernel& kernel, const Shape& shape,
              const TunableKernel::Setup& setup, const Outputs& outputs) const;
  Tuning run(Ref<cl_command_queue> queue, const TunableKernel& kernel, const Shape& shape,
             const TunableKernel::Setup& setup, const Outputs& outputs) const;

  /// One of some named operations.
  Tuning tune(Ref<cl_command_queue> queue, const Candidates& candidates, const Shape& shape,
              const Outputs& outputs) const;
  Tuning run(Ref<cl_command_queue> queue, const Candidates& candidates, const Shape& shape,
             const Outputs& outputs) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace clpulse
