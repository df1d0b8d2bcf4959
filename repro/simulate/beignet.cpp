// How Beignet 1.1 enqueues. Wait lists, markers and barriers block the caller. A command that waits
// for a user event is deferred: its enqueue returns at once, and later commands overtake it. But a
// marker or a barrier is deferred behind it, and every command behind a deferred barrier.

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
  event->unset_user_events.clear();
  std::erase(event->queue->deferred, event);
  std::erase(event->queue->deferred_barriers, event);
  std::vector<cl_event> dependencies;
  for (const EventPtr& other : std::exchange(event->dependencies, {})) {
    if (other->status > CL_COMPLETE) dependencies.push_back(other->handle);
  }
  if (status < 0) {
    real.clSetUserEventStatus(event->latch, status);
    real.clReleaseEvent(event->latch);
    return;
  }
  if (event->queue->references == 0)
    call.hazard("a user event is set after its command's queue was released");
  cl_event marker = nullptr;
  real.clEnqueueMarkerWithWaitList(event->queue->handle, static_cast<cl_uint>(dependencies.size()),
                                   dependencies.empty() ? nullptr : dependencies.data(), &marker);
  real.clEnqueueBarrierWithWaitList(event->queue->handle, 1, &event->handle, nullptr);
  real.clSetEventCallback(marker, CL_COMPLETE, lift_latch, event->latch);
  real.clReleaseEvent(marker);
  call.add_to_own_list(event);
}

// Why a command cannot be submitted now.
struct Obstacles {
  std::set<const Event*> user_events;
  std::vector<EventPtr> commands;
  bool failed = false;

  bool any() const { return failed || !user_events.empty(); }

  void add(const EventPtr& event) {
    failed = failed || event->status < 0;
    if (event->status <= CL_COMPLETE) return;
    if (event->queue == nullptr) user_events.insert(event.get());
    if (event->queue != nullptr) commands.push_back(event);
    user_events.insert(event->unset_user_events.begin(), event->unset_user_events.end());
  }
};

Obstacles find_obstacles(const Queue& queue, cl_command_type type,
                         const std::vector<EventPtr>& listed) {
  Obstacles obstacles;
  for (const EventPtr& event : listed) obstacles.add(event);
  for (const EventPtr& earlier : is_marker(type) ? queue.deferred : queue.deferred_barriers)
    obstacles.add(earlier);
  return obstacles;
}

cl_int defer(Call& call, const std::shared_ptr<Queue>& queue, cl_command_type type,
             const Submission& asked, Obstacles obstacles, Submit submit) {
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
    event->unset_user_events = std::move(obstacles.user_events);
    event->dependencies = std::move(obstacles.commands);
    call->deferred.push_back(event);
    queue->deferred.push_back(event);
    if (type == CL_COMMAND_BARRIER) queue->deferred_barriers.push_back(event);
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
  for (const EventPtr& event : listed) call.advance(event);
  // A command that is deferred anyway does not block for the rest of its wait list.
  Obstacles obstacles = find_obstacles(*queue, type, listed);
  if (!obstacles.any()) {
    for (const EventPtr& event : listed) call.wait_and_advance(event);
    obstacles = find_obstacles(*queue, type, listed);
  }
  if (obstacles.any()) return defer(call, queue, type, asked, std::move(obstacles), submit);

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

void resume_deferred(Call& call, const Event& user_event, cl_int status) {
  std::erase_if(call->deferred, [&](const EventPtr& event) {
    if (event->unset_user_events.erase(&user_event) == 0 ||
        (status == CL_COMPLETE && !event->unset_user_events.empty()))
      return false;
    let_go(call, event, status);
    return true;
  });
}

}  // namespace clpulse::simulate::lazy
