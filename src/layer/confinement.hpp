// For drivers that are not thread-safe: every call on their objects is made by one thread of ours.
// A mutex would not do for Beignet, which keeps a list of pending events for each thread.
#pragma once

#include "layer/layer.hpp"

namespace clpulse::layer {

/// From now on, confines every object of the driver that made `context`.
void confine_driver_of(cl_context context);

bool has_confined_driver(const void* object);

/// On the driver thread, leaves `work` to the thread whose call is being made, for when that call
/// has returned: the program's code may need a lock that the caller holds. False on other threads,
/// and if there is no memory.
bool leave_to_caller(void (*work)(void*), void* data) noexcept;

/// `next`, with each call on a confined driver's object handed to the driver thread. Calls made on
/// that thread run directly.
Driver with_confinement(Driver next);

}  // namespace clpulse::layer
