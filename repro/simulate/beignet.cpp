// How Beignet 1.1 enqueues. Wait lists, markers and barriers block the caller. A command that waits
// for a user event is set aside, and later ones overtake it.

#include <utility>

#include "simulate/lazy_events.hpp"

namespace clpulse::simulate::lazy {
namespace {

// On a real queue of its own, a command neither waits for the others nor holds them back.
cl_int submit_aside(Call& call, const std::shared_ptr<Queue>& queue, const Submission& asked,
                    cl_event latch, Submit submit, EventPtr& event) {
  const Table& real = call->real;
  const auto query = real.clGetCommandQueueInfo;
  cl_int error = CL_SUCCESS;
  cl_command_queue aside = real.clCreateCommandQueue(
      context_of(real, queue->handle), info_of<cl_device_id>(query, queue->handle, CL_QUEUE_DEVICE),
      info_of<cl_command_queue_properties>(query, queue->handle, CL_QUEUE_PROPERTIES), &error);
  if (error != CL_SUCCESS) return error;
  const Submission submission{.queue = aside,
                              .wait_count = latch != nullptr ? 1U : 0U,
                              .wait_list = latch != nullptr ? &latch : nullptr};
  error = submit_and_adopt(call, queue, asked, submission, submit, event);
  real.clReleaseCommandQueue(aside);
  return error;
}

void CL_CALLBACK lift_latch(cl_event /*marker*/, cl_int /*status*/, void* latch) {
  const Table& real = everlasting<Model>().real;
  real.clSetUserEventStatus(static_cast<cl_event>(latch), CL_COMPLETE);
  real.clReleaseEvent(static_cast<cl_event>(latch));
}

// The command takes its place at the end of the queue as that is now.
void let_go(Call& call, const EventPtr& event, cl_int status) {
  const Table& real = call->real;
  event->gates.clear();
  std::vector<cl_event> dependencies;
  for (const EventPtr& other : std::exchange(event->gated_dependencies, {})) {
    if (other->status > CL_COMPLETE) dependencies.push_back(other->handle);
  }
  if (status < 0) {
    real.clSetUserEventStatus(event->latch, status);
    real.clReleaseEvent(event->latch);
    return;
  }
  if (event->queue->references == 0)
    call.hazard("a gate opens after its command's queue was released");
  cl_event marker = nullptr;
  real.clEnqueueMarkerWithWaitList(event->queue->handle, static_cast<cl_uint>(dependencies.size()),
                                   dependencies.empty() ? nullptr : dependencies.data(), &marker);
  real.clEnqueueBarrierWithWaitList(event->queue->handle, 1, &event->handle, nullptr);
  real.clSetEventCallback(marker, CL_COMPLETE, lift_latch, event->latch);
  real.clReleaseEvent(marker);
  call.add_to_own_list(event);
}

// What stands in a command's way once the rest of its wait list has been waited for.
struct Obstacles {
  std::set<const Event*> gates;
  std::vector<EventPtr> gated;
  bool failed = false;
};

Obstacles wait_for_list(Call& call, const std::vector<EventPtr>& listed) {
  const auto held = [](const Event& event) {
    return event.status > CL_COMPLETE && (event.queue == nullptr || !event.gates.empty());
  };
  for (const EventPtr& event : listed) {
    if (!held(*event)) call.wait_and_advance(event);
  }
  Obstacles obstacles;
  for (const EventPtr& event : listed) {
    obstacles.failed = obstacles.failed || event->status < 0;
    if (!held(*event)) continue;
    if (event->queue == nullptr) obstacles.gates.insert(event.get());
    if (event->queue != nullptr) obstacles.gated.push_back(event);
    obstacles.gates.insert(event->gates.begin(), event->gates.end());
  }
  return obstacles;
}

cl_int enqueue_gated(Call& call, const std::shared_ptr<Queue>& queue, const Submission& asked,
                     Obstacles obstacles, Submit submit) {
  cl_int error = CL_SUCCESS;
  cl_event latch = call->real.clCreateUserEvent(context_of(call->real, queue->handle), &error);
  if (error != CL_SUCCESS) return error;
  EventPtr event;
  error = submit_aside(call, queue, asked, latch, submit, event);
  if (error != CL_SUCCESS) {
    call->real.clReleaseEvent(latch);
    return error;
  }
  event->latch = latch;
  if (obstacles.failed) {
    let_go(call, event, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  } else {
    event->gates = std::move(obstacles.gates);
    event->gated_dependencies = std::move(obstacles.gated);
    call->gated.push_back(event);
  }
  if (asked.blocking != CL_FALSE) call.wait_and_advance(event);
  return CL_SUCCESS;
}

}  // namespace

cl_int enqueue_as_beignet(Call& call, const std::shared_ptr<Queue>& queue, cl_command_type type,
                          const Submission& asked, Submit submit) {
  std::vector<EventPtr> listed;
  for (cl_event handle : asked.waits()) {
    if (listed.emplace_back(call.event(handle)) == nullptr) return CL_INVALID_EVENT_WAIT_LIST;
    if (info_of<cl_context>(call->real.clGetEventInfo, handle, CL_EVENT_CONTEXT) !=
        context_of(call->real, queue->handle)) {
      return CL_INVALID_CONTEXT;
    }
  }
  Obstacles obstacles = wait_for_list(call, listed);
  if (obstacles.failed || !obstacles.gates.empty()) {
    return enqueue_gated(call, queue, asked, std::move(obstacles), submit);
  }

  EventPtr event;
  if (!is_marker(type)) {
    const cl_int error = submit_and_adopt(call, queue, asked, asked, submit, event);
    if (error == CL_SUCCESS) call.add_to_own_list(event);
    return error;
  }
  // A marker loses sight of commands that have no event, and so does a later clFinish.
  std::erase_if(queue->lists[std::this_thread::get_id()].pending, [&](const EventPtr& earlier) {
    if (earlier->asked_for) return false;
    earlier->place.reset();
    earlier->status = CL_COMPLETE;
    call.forget_if_unused(earlier);
    return true;
  });
  call.advance_own(*queue, Call::Wait::yes);
  const cl_int error = submit_aside(call, queue, asked, nullptr, submit, event);
  if (error == CL_SUCCESS) call.wait_and_advance(event);
  return error;
}

void open_gate(Call& call, const Event& gate, cl_int status) {
  std::erase_if(call->gated, [&](const EventPtr& event) {
    if (event->gates.erase(&gate) == 0 || (status == CL_COMPLETE && !event->gates.empty()))
      return false;
    let_go(call, event, status);
    return true;
  });
}

}  // namespace clpulse::simulate::lazy
