// What Beignet 1.1 knows of memory objects: which of them the GPU is still using, and when the
// program lets go of one.
#pragma once

#include <memory>
#include <vector>

#include "simulate/simulation.hpp"

namespace clpulse::simulate::lazy {

/// One reference to a real event.
using RealEvent = std::shared_ptr<_cl_event>;

/// The events must outlive the list.
inline void add_to_wait_list(std::vector<cl_event>& list, const std::vector<RealEvent>& events) {
  for (const RealEvent& event : events) list.push_back(event.get());
}

// Thread safety: any number of threads at once.

/// The call's buffers and images, a kernel's arguments too.
std::vector<cl_mem> memory_used_by(const EnqueueCall& call);
/// They are busy until `work` has ended.
void mark_busy(const std::vector<cl_mem>& used, cl_command_queue queue, const RealEvent& work);
/// The newest work that keeps them busy on each of the context's other queues.
std::vector<RealEvent> work_elsewhere_on(const std::vector<cl_mem>& used, cl_command_queue queue);
void await_idle(cl_mem object);

/// Call it before events are hooked: a transfer's wait for the GPU completes no event.
void track_memory(Table& table);

}  // namespace clpulse::simulate::lazy
