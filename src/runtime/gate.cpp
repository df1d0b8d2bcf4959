#include "runtime/gate.hpp"

#include <utility>

#include "runtime/backend.hpp"
#include "runtime/check.hpp"
#include "runtime/failure.hpp"

namespace clpulse::runtime {
namespace {

Owned<cl_event> make_user_event(cl_context context) {
  cl_int error = CL_SUCCESS;
  Owned<cl_event> event(clCreateUserEvent(context, &error));
  check(error, "create a user event; the process may be out of memory");
  return event;
}

}  // namespace

void require_gates(const QueueState& queue) {
  if (queue.quirks().honours_gates() && !queue.quirks().runs_inside_waits) return;
  throw UnsupportedError(CL_INVALID_OPERATION,
                         "this driver cannot hold commands back until the host lets them go; "
                         "synchronize on the host instead, and enqueue the rest afterwards");
}

Gate::Gate(std::shared_ptr<QueueState> queue) : queue_(std::move(queue)) {
  require_gates(*queue_);
  user_event_ = make_user_event(queue_->context());
  barrier_ = std::make_unique<Pending>(queue_->enqueue_barrier(user_event_.get()), queue_);
  place_ = queue_->next_place();
  ++queue_->closed_gates;
}

void Gate::open(cl_int status) {
  if (opened_.exchange(true)) return;
  if (status < 0) queue_->fail_from(place_, status);
  --queue_->closed_gates;
  // Such a driver aborts on failing a command whose event nobody holds, and we cannot hold those of
  // the program. So they run, and only the library's waits report the failure.
  if (queue_->quirks().fragile_failures) status = CL_COMPLETE;
  backend::set_gate(user_event_.get(), public_status(status));
}

void hold_back(const std::shared_ptr<QueueState>& queue, Pending& event) {
  // Polling also flushes the event's queue, without which some drivers never get to it.
  if (completed(event.poll())) return;
  if (event.context() != queue->context() || event.may_fail_unseen()) {
    event.listen([gate = std::make_shared<Gate>(queue)](cl_int status) { gate->open(status); });
    return;
  }
  if (!event.queue()) require_gates(*queue);
  const Pending barrier(queue->enqueue_barrier(event.event()), queue);
  if (!queue->quirks().fragile_failures) return;
  // A barrier behind an event that failed a moment ago would never end.
  completed(event.poll());
}

void run_in_queue_order(const std::shared_ptr<QueueState>& queue, std::function<void()> function) {
  require_gates(*queue);
  const auto ahead = Pending::marker(queue);
  const auto gate = std::make_shared<Gate>(queue);
  // The function is the callback of an event of its own. In the queue's lane it could be stuck
  // behind a callback that waits for the queue.
  const auto turn = Pending::own_gate(make_user_event(queue->context()));
  ahead->follow();
  turn->call_back([ahead, gate, function = std::move(function)](cl_int) {
    if (ahead->known_status() == CL_COMPLETE) call_reporting(function);
    gate->open(ahead->known_status());
  });
  ahead->listen([turn](cl_int) { backend::set_gate(turn->event(), CL_COMPLETE); });
}

}  // namespace clpulse::runtime
