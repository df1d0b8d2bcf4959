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

void note_svm_allocation(const void* pointer, std::size_t size);
void forget_svm_allocations(std::span<const void* const> pointers);

}  // namespace clpulse::report
