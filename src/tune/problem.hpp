// The three kinds of thing that a Tuner tunes, in one form.
#pragma once

#include <optional>
#include <string>

#include "cache/store.hpp"
#include "runtime/owned.hpp"
#include "tune/device_bench.hpp"
#include "tune/tunable.hpp"

namespace clpulse::tune {

/// It refers to the arguments that it was made from.
struct Problem {
  std::string name;
  std::optional<store::Key> key;  ///< Of the code and the points. Empty if nothing may be stored.
  store::Key code;                ///< The same for problems whose winners may serve each other.
  std::shared_ptr<const Points> points;
  std::optional<std::size_t> baseline;
  /// The caller's default. Throws Error if that is not among the points.
  std::function<std::size_t()> default_point = [] { return 0; };
  /// Whether a point can be launched, as far as that shows without a run.
  std::function<bool(cl_command_queue, std::size_t point)> is_valid = [](auto, auto) {
    return true;
  };
  Work work;
};

Problem work_group_problem(cl_device_id device, cl_kernel kernel, const Range& global,
                           const Range& default_size);
Problem space_problem(const store::Store& store, cl_device_id device, const KernelData& kernel,
                      const TunableKernel::Setup& setup);
Problem candidates_problem(const CandidatesData& candidates);

runtime::Owned<cl_kernel> create_kernel(cl_program program, const std::string& name);
/// Calls `setup`, and fills in the work-group size if it gives none.
Launch set_up(cl_kernel kernel, const TunableKernel::Setup& setup,
              const Configuration& configuration);

}  // namespace clpulse::tune
