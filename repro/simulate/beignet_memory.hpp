// What Beignet 1.1 knows of memory objects: which of them the GPU is still using, and when the
// program lets go of one.
#pragma once

#include <memory>

#include "simulate/simulation.hpp"

namespace clpulse::simulate::lazy {

/// One reference to a real event.
using RealEvent = std::shared_ptr<_cl_event>;

// Thread safety: any number of threads at once.

/// The call's buffers and images, a kernel's arguments too, are busy until `work` has ended.
void mark_busy(const EnqueueCall& call, const RealEvent& work);
void await_idle(cl_mem object);

/// Call it before events are hooked: a transfer's wait for the GPU completes no event.
void track_memory(Table& table);

}  // namespace clpulse::simulate::lazy
