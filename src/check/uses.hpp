// From an enqueue call to the memory that its command uses.
#pragma once

#include "check/tracker.hpp"

namespace clpulse::check {

struct Use {
  AccessPtr access;
  Location location;
  // Of an argument.
  std::uint64_t signature = 0;
  bool is_only_writable = false;
};

struct Uses {
  std::vector<Use> all;
  /// It may write memory that is not among them.
  bool is_opaque = false;
};

/// An unmap closes its map here, and a free ends its allocation.
Uses resolve_uses(Tracker& tracker, const OperationPtr& operation, const EnqueueCall& call,
                  const Operands& operands);

constexpr bool is_map(cl_command_type type) {
  return type == CL_COMMAND_MAP_BUFFER || type == CL_COMMAND_MAP_IMAGE ||
         type == CL_COMMAND_SVM_MAP;
}

}  // namespace clpulse::check
