#include "runtime/host_barrier.hpp"

#include <utility>

#include "clpulse/error.hpp"
#include "runtime/failure.hpp"
#include "runtime/info.hpp"

namespace clpulse::runtime {

void require_host_barriers(const QueueState& queue) {
  if (!queue.limits().no_host_barriers) return;
  throw UnsupportedError(CL_INVALID_OPERATION,
                         "this driver cannot hold commands back until the host lets them go; "
                         "synchronize on the host instead, and enqueue the rest afterwards");
}

HostBarrier::HostBarrier(std::shared_ptr<QueueState> queue) : queue_(std::move(queue)) {
  require_host_barriers(*queue_);
  user_event_ = Pending::user_event(queue_->context());
  position_ = Pending(queue_->enqueue_barrier(user_event_->event()), queue_).position();
  ++queue_->closed_barriers;
}

void HostBarrier::open(cl_int status) {
  if (opened_.exchange(true)) return;
  if (status < 0) queue_->fail_from(position_, status);
  --queue_->closed_barriers;
  // So the commands run, and only the library's waits report the failure.
  if (queue_->limits().cannot_fail_commands) status = CL_COMPLETE;
  service().set_user_event(user_event_->event(), public_status(status));
}

void hold_back(const std::shared_ptr<QueueState>& queue, Pending& event) {
  // Polling also flushes the event's queue, without which some drivers never get to it.
  if (completed(event.poll())) return;
  if (info<cl_context>(clGetEventInfo, event.event(), CL_EVENT_CONTEXT) != queue->context() ||
      event.may_fail_unseen()) {
    event.listen(
        [barrier = std::make_shared<HostBarrier>(queue)](cl_int status) { barrier->open(status); });
    return;
  }
  if (event.is_user_event()) require_host_barriers(*queue);
  const Pending barrier(queue->enqueue_barrier(event.event()), queue);
  // A failure that the layer does not see may have come at this very moment.
  if (queue->limits().cannot_fail_commands) completed(event.poll());
}

void run_in_queue_order(const std::shared_ptr<QueueState>& queue, std::function<void()> function) {
  require_host_barriers(*queue);
  const auto ahead = Pending::marker(queue);
  const auto barrier = std::make_shared<HostBarrier>(queue);
  // The function is the callback of an event of its own. In the queue's lane it could be stuck
  // behind a callback that waits for the queue.
  const auto turn = Pending::user_event(queue->context());
  ahead->follow();
  const std::type_info& kind = function.target_type();
  turn->call_back(kind, [ahead, barrier, function = std::move(function)](cl_int) {
    if (ahead->known_status() == CL_COMPLETE) call_reporting(function);
    barrier->open(ahead->known_status());
  });
  ahead->listen([turn](cl_int) { service().set_user_event(turn->event(), CL_COMPLETE); });
}

}  // namespace clpulse::runtime
