#pragma once

#include <string>

#include "clpulse/tunable.hpp"

namespace clpulse::tune {

/// A kernel as one configuration builds it.
struct KernelSource {
  const std::string& source;
  const std::string& name;
  std::string options;
};

/// Whether an error is that of an argument which was set wrongly, or not at all.
bool is_argument_error(cl_int code);

/// The argument on which `setup` fails with `code`, as "argument 3 (int n)". Empty if that cannot
/// be told. It builds the source twice more, and runs none of its code.
std::string find_bad_argument(cl_command_queue queue, const KernelSource& kernel, cl_int code,
                              const std::function<void(cl_kernel)>& setup);

}  // namespace clpulse::tune
