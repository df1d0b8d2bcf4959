// For drivers that are not thread-safe: one call at a time on their objects.
#pragma once

#include <CL/cl_icd.h>

#include "common/function_ref.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {

/// From now on, serializes every object of the driver that made `context`.
DriverPtr with_serialization(DriverPtr next, cl_context context);

/// The table beneath the core: `next`, with each call on such an object serialized. Enqueues are
/// left to the stack, which sees those of extensions too. Once for each process.
cl_icd_dispatch serializing(const cl_icd_dispatch& next);

/// Calls `work` as one call on the object's driver. Callbacks that the driver makes meanwhile run
/// afterwards, on the calling thread.
void run_serialized(const void* object, FunctionRef<void()> work);

/// Has `function` called at the end of each call on that driver, before another can begin.
void call_after_each_call(cl_context context, void (*function)());
/// The table for `function` to call.
const cl_icd_dispatch& unserialized();

}  // namespace clpulse::workarounds
