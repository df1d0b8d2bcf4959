// What is known of one kernel function: its parameters, and what its launches were seen to write.
#pragma once

#include <CL/cl.h>

#include <set>

#include "check/access.hpp"

namespace clpulse::check {

/// Thread safety: none, but `name`, `parameters` and `may_use_atomics` never change.
struct KernelFunction {
  struct Parameter {
    std::string name;
    bool is_const = false;
    bool is_value = false;  ///< Known to be no memory object.
    /// Of the scalars that it points to.
    std::size_t element_size = 4;
  };

  std::string name;
  std::vector<Parameter> parameters;
  /// Kernels that run together may update a counter or a sum in this way.
  bool may_use_atomics = true;

  /// What launches with one signature did to one argument.
  struct Lesson {
    std::uint64_t signature = 0;
    Access::Expected expected = Access::Expected::nothing;
    std::uint64_t unchanged = 0;
  };
  std::vector<Lesson> lessons;
  std::vector<bool> ever_observed;
  std::vector<bool> ever_changed;

  /// Observing takes time, so each launch earns a little credit and each observation spends it.
  std::int64_t credit = 0;
  unsigned forced_observations = 0;
  /// The sites of commands that its launches have been unordered with.
  std::set<const Site*> suspected_with;

  const Parameter& parameter(unsigned index) const;
  /// Sets `access.expected`. The signature covers all that is known to decide what a launch writes.
  void expect(Access& access, std::uint64_t signature, bool is_only_writable) const;
  void learn(const Access& observed, std::uint64_t signature);
  /// Whether to observe a launch that is given this many bytes.
  bool takes_observation(std::uint64_t bytes);
};

/// It calls the driver, so no lock may be held.
std::shared_ptr<KernelFunction> describe_function(cl_kernel kernel, cl_program program,
                                                  std::string name);

/// Whether the source calls an atomic function in that kernel, or outside all of the kernels.
/// `all_kernels` has semicolons between the names.
bool source_uses_atomics(std::string_view source, std::string_view kernel,
                         std::string_view all_kernels);

}  // namespace clpulse::check
