// Each workaround wraps the driver beneath it. A driver's stack is chosen once, when it is first
// met.
#pragma once

#include <memory>

#include "core/driver.hpp"

namespace clpulse::workarounds {

using DriverPtr = std::unique_ptr<core::Driver>;

/// The stack for the faults of all devices of the context's platform, since they share its state.
/// With `sleep`, waits sleep on any driver.
DriverPtr make_stack(cl_context context, bool sleep);

/// For the call that makes a context, which may come before the stack. `platform` may be null.
void run_context_creation(cl_platform_id platform, FunctionRef<void()> create);
void call_with_stack_gap(FunctionRef<void()> call);

// One for each file.
DriverPtr with_serialization(DriverPtr next, cl_context context);
DriverPtr with_complete_writes(DriverPtr next);
DriverPtr with_early_destructors(DriverPtr next, bool at_release);
DriverPtr with_awaited_hints(DriverPtr next);
DriverPtr with_early_query(DriverPtr next);
DriverPtr with_no_extra_hints(DriverPtr next);
DriverPtr with_thread_event_lists(DriverPtr next, cl_context context);
DriverPtr with_kept_queues(DriverPtr next);
DriverPtr with_stack_gaps(DriverPtr next, cl_context context);
DriverPtr with_fragile_failures(DriverPtr next);
DriverPtr with_waits_by_event(DriverPtr next);
DriverPtr with_sleeping_waits(DriverPtr next);
DriverPtr with_blocking_enqueues(DriverPtr next);
DriverPtr with_explicit_execution(DriverPtr next);
DriverPtr with_separate_batches(DriverPtr next);
DriverPtr with_launch_lock(DriverPtr next);

}  // namespace clpulse::workarounds
