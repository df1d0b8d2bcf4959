// For drivers that are not thread-safe: every call on their objects is made by one thread of ours.
// A mutex would not do for Beignet, which keeps a list of pending events for each thread.
#pragma once

#include "layer/layer.hpp"

namespace clpulse::layer {

/// From now on, confines every object of the driver that made `context`.
void confine_driver_of(cl_context context);

bool has_confined_driver(const void* object);

/// `next`, with each call on a confined driver's object handed to the driver thread. Calls that the
/// driver makes back into the program run on that thread, and theirs run directly.
Driver with_confinement(Driver next);

}  // namespace clpulse::layer
