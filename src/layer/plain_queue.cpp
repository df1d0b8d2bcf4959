#include "layer/plain_queue.hpp"

namespace clpulse::layer {

void PlainQueue::refresh(cl_command_queue its_handle) {
  poller::this_thread().is_client = true;
  const std::uint64_t now = changes;
  const std::shared_ptr<Queue> known = known_queue(its_handle);
  const bool plain =
      known != nullptr && !settings().records_all() &&
      (!known->profiling || (known->hides_profiling && !known->device.clock_suspect)) &&
      !known->quirks().confined() && !known->quirks().kernels_need_lock &&
      !known->quirks().works_in_batches;
  *this = {its_handle, plain ? known.get() : nullptr, plain && known->in_order, now};
}

}  // namespace clpulse::layer
