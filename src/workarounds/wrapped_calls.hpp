// For workarounds that apply to a driver's calls on any object, not only on queues and events.
// Any thread may call these.
#pragma once

#include <CL/cl_icd.h>

#include "common/function_ref.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {

/// It must make the call once, on the calling thread, and bear being nested in itself.
using CallWrapper = void (*)(FunctionRef<void()> call);

/// From now on, `wrapper` makes the calls on every object of the driver that made `context`, inside
/// any wrappers that were added before.
void add_call_wrapper(cl_context context, CallWrapper wrapper);

/// The table beneath the core: `next`, with the wrappers applied. Once for each process.
cl_icd_dispatch with_wrapped_calls(const cl_icd_dispatch& next);
/// The table leaves enqueues to this, since the stack sees those of extensions too.
DriverPtr with_wrapped_enqueues(DriverPtr next);

/// Calls `work` as one call on the object's driver.
void run_wrapped(const void* object, FunctionRef<void()> work);
/// The table for a wrapper's own calls.
const cl_icd_dispatch& unwrapped();

}  // namespace clpulse::workarounds
