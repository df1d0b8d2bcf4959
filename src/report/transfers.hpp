// How many bytes a command moves, and which way. Any thread may call these.
#pragma once

#include "common/enqueue_calls.hpp"
#include "report/records.hpp"

namespace clpulse::report {

struct Transfer {
  Phase phase = Phase::other;
  std::uint64_t bytes = 0;
};

/// If the call was not `accepted`, its handles are not followed.
Transfer transfer_of(cl_command_type type, const Operands& operands, bool accepted);

/// Whether it only changes who may use the bytes, where the device shares the host's memory.
bool may_copy_nothing(cl_command_type type);

}  // namespace clpulse::report
