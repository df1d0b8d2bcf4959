#include "layer/placement.hpp"

#include "layer/check.hpp"
#include "layer/failures.hpp"
#include "layer/flush.hpp"
#include "layer/plain_queue.hpp"
#include "layer/recent.hpp"

namespace clpulse::layer {
namespace {

bool is_user_event(cl_event event) {
  return info_of<cl_command_type>(driver().clGetEventInfo, event, CL_EVENT_COMMAND_TYPE) ==
         CL_COMMAND_USER;
}

poller::Placement placement_in(Queue& queue, std::optional<Ticket> order) {
  poller::Placement placement{.queue = queue.handle,
                              .in_order = queue.in_order,
                              .order = order,
                              .leaky_gates = queue.quirks().overtakes_gates,
                              .hints = !queue.quirks().confined()};
  if (queue.has_gate && order) {
    const auto links = queue.links.lock();
    if (!earlier(*order, links->gated_from)) {
      placement.gated_since = links->gate_epoch;
      placement.gate = links->gate;
    }
    if (links->gate_epoch != engine().gate_epoch()) queue.has_gate = false;
  }
  return placement;
}

void note_gate(Queue& queue, Ticket order, cl_event user_event) {
  if (!queue.in_order || queue.quirks().overtakes_gates) return;
  const Ticket epoch = engine().gate_epoch();  // Read first: a later change then outdates it.
  if (poller::status_of(driver(), user_event) <= CL_COMPLETE) return;
  const auto links = queue.links.lock();
  if (queue.has_gate && links->gate_epoch == epoch) return;
  links->gated_from = order;
  links->gate_epoch = epoch;
  links->gate = user_event;
  queue.has_gate = true;
}

}  // namespace

poller::Placement placement_of(Record& record) {
  if (record.queue == nullptr) return {.announced = true};
  poller::Placement placement = placement_in(*record.queue, record.order);
  if (record.doomed) placement.order.reset();  // It ends ahead of its turn.
  if (placement.leaky_gates) {
    const Ticket epoch = engine().gate_epoch();
    if (Records().gated(record)) placement.gated_since = epoch;
  }
  return placement;
}

bool place_plain(cl_event event, poller::Placement& placement) {
  if (event == nullptr || Records::any() || FailureGuard::any_user_event_unset()) return false;
  const PlainQueue* plain = plain_queue(
      info_of<cl_command_queue>(driver().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE));
  if (plain == nullptr) return false;
  placement = {.queue = plain->handle,
               .in_order = plain->in_order,
               .order = RecentCommands::order_of(event)};
  return true;
}

Located locate(cl_event event) {
  if (event == nullptr) return {.error = CL_INVALID_EVENT};
  if (const RecordPtr record = Records::find(event)) {
    return {.placement = placement_of(*record), .queue = record->queue, .record = record};
  }
  cl_command_queue handle = nullptr;
  const cl_int error =
      driver().clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof handle, &handle, nullptr);
  if (error != CL_SUCCESS) return {.error = error};
  if (handle == nullptr) return {.placement = {.announced = is_user_event(event)}};
  std::shared_ptr<Queue> queue = queue_for(handle);
  if (queue == nullptr) return {.placement = {.queue = handle, .in_order = true}};
  return {.placement = placement_in(*queue, RecentCommands::order_of(event)),
          .queue = std::move(queue)};
}

void note_wait_list(const std::shared_ptr<Queue>& queue, Ticket order,
                    std::span<const cl_event> events) {
  for (cl_event event : events) {
    auto* handle =
        info_of<cl_command_queue>(driver().clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE);
    if (handle == nullptr) {
      if (is_user_event(event)) note_gate(*queue, order, event);
    } else if (handle != queue->handle) {
      note_upstream(*queue, handle, event);
      if (settings().check) note_cross_queue_wait(queue, order, event);
    }
  }
}

}  // namespace clpulse::layer
