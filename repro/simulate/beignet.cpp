// How Beignet 1.1 enqueues. Kernels, copies and fills go to the GPU. A transfer is done inside its
// call, as soon as the GPU has finished with its buffer. Wait lists, markers and barriers block the
// caller. A command that waits for a user event is deferred: its enqueue returns at once, and later
// commands overtake it. But a marker or a barrier is deferred behind it, and every command behind a
// deferred barrier.
//
// The GPU takes the work of all of a context's queues in order. That is kept here for work that
// shares memory, since only there can a program tell.

#include <algorithm>
#include <utility>

#include "os/clock.hpp"
#include "simulate/lazy_events.hpp"

namespace clpulse::simulate::lazy {
namespace {

constexpr cl_ulong kNanosecondsPerTick = 80;

cl_int submit_aside(Call& call, const std::shared_ptr<Queue>& queue, const EnqueueCall& request,
                    cl_event latch, EventPtr& event) {
  cl_int error = CL_SUCCESS;
  cl_command_queue aside = create_queue_beside(call->real, queue->handle, error);
  if (error != CL_SUCCESS) return error;
  const Submission submission{.queue = aside,
                              .wait_count = latch != nullptr ? 1U : 0U,
                              .wait_list = latch != nullptr ? &latch : nullptr};
  error = submit_and_adopt(call, queue, request, submission, event);
  call->real.clReleaseCommandQueue(aside);
  return error;
}

void CL_CALLBACK lift_latch(cl_event /*marker*/, cl_int /*status*/, void* latch) {
  const Table& real = everlasting<Model>().real;
  real.clSetUserEventStatus(static_cast<cl_event>(latch), CL_COMPLETE);
  real.clReleaseEvent(static_cast<cl_event>(latch));
}

// The command takes its place at the end of the queue as that is now, and is run to its end.
void let_go(Call& call, const EventPtr& event, cl_int status) {
  const Table& real = call->real;
  std::vector<cl_event> dependencies;
  for (const EventPtr& other : std::exchange(event->dependencies, {})) {
    if (other->status > CL_COMPLETE) dependencies.push_back(other->handle);
  }
  if (status < 0) {
    real.clSetUserEventStatus(event->latch, status);
    real.clReleaseEvent(event->latch);
    return call.advance(event);
  }
  if (event->asked_for && event->references == 0)
    call.hazard("a blocked command's event is released before its user event is set");
  if (event->queue->references == 0)
    call.hazard("a user event is set after its command's queue was released");
  const std::vector<RealEvent> ahead = work_elsewhere_on(event->memory, event->queue->handle);
  add_to_wait_list(dependencies, ahead);
  cl_event marker = nullptr;
  real.clEnqueueMarkerWithWaitList(event->queue->handle, static_cast<cl_uint>(dependencies.size()),
                                   dependencies.empty() ? nullptr : dependencies.data(), &marker);
  real.clEnqueueBarrierWithWaitList(event->queue->handle, 1, &event->handle, nullptr);
  real.clSetEventCallback(marker, CL_COMPLETE, lift_latch, event->latch);
  real.clReleaseEvent(marker);
  real.clFlush(event->queue->handle);
  call.wait_and_advance(event);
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
  const bool waits_for_all = is_marker(type) && listed.empty();
  for (const EventPtr& earlier : waits_for_all ? queue.deferred : queue.deferred_barriers)
    obstacles.add(earlier);
  return obstacles;
}

cl_int defer(Call& call, const std::shared_ptr<Queue>& queue, const EnqueueCall& request,
             Obstacles obstacles) {
  if (obstacles.user_events.size() > 1) call.hazard("a command waits for two user events");
  cl_int error = CL_SUCCESS;
  cl_event latch = call->real.clCreateUserEvent(context_of(call->real, queue->handle), &error);
  if (error != CL_SUCCESS) return error;
  EventPtr event;
  error = submit_aside(call, queue, request, latch, event);
  if (error != CL_SUCCESS) {
    call->real.clReleaseEvent(latch);
    return error;
  }
  event->latch = latch;
  event->memory = memory_used_by(request);
  event->unset_user_events = std::move(obstacles.user_events);
  event->dependencies = std::move(obstacles.commands);
  call->deferred.push_back(event);
  queue->deferred.push_back(event);
  if (request.type == CL_COMMAND_BARRIER) queue->deferred_barriers.push_back(event);
  if (request.asked.blocking != CL_FALSE) call.wait_and_advance(event);
  return CL_SUCCESS;
}

cl_int send_to_gpu(Call& call, const std::shared_ptr<Queue>& queue, const EnqueueCall& request) {
  const Table& real = call->real;
  cl_event handle = nullptr;
  const std::vector<cl_mem> used = memory_used_by(request);
  const std::vector<RealEvent> ahead = work_elsewhere_on(used, queue->handle);
  std::vector<cl_event> wait_list;
  add_to_wait_list(wait_list, ahead);
  const cl_int error = request.submit({.queue = queue->handle,
                                       .wait_count = static_cast<cl_uint>(wait_list.size()),
                                       .wait_list = wait_list.empty() ? nullptr : wait_list.data(),
                                       .event = &handle});
  if (error != CL_SUCCESS) return error;
  const RealEvent work(handle, real.clReleaseEvent);
  mark_busy(used, queue->handle, work);
  queue->lists[os::thread_number()].newest_work = work;
  if (request.asked.event == nullptr) return CL_SUCCESS;
  real.clRetainEvent(handle);
  const EventPtr event = call.adopt(*request.asked.event = handle, queue, true);
  event->type = request.type;
  call.add_to_own_list(event);
  return CL_SUCCESS;
}

cl_int run_on_host(Call& call, const std::shared_ptr<Queue>& queue, const EnqueueCall& request) {
  if (is_marker(request.type)) {
    queue->lists[os::thread_number()].newest_work = nullptr;
    call.advance_own(*queue, Call::Wait::yes);
  } else {
    const std::vector<cl_mem> objects = memory_of(request);
    call.outside([&] {
      if (objects.empty()) call->real.clFinish(queue->handle);
      for (cl_mem object : objects) await_idle(object);
    });
  }
  const auto enqueued = static_cast<cl_ulong>(raw_now().count());
  EventPtr event;
  const cl_int error = submit_aside(call, queue, request, nullptr, event);
  if (error != CL_SUCCESS) return error;
  event->stamps[CL_PROFILING_COMMAND_QUEUED] = enqueued;
  call.wait_and_advance(event);
  return CL_SUCCESS;
}

}  // namespace

cl_int enqueue_as_beignet(Call& call, const std::shared_ptr<Queue>& queue,
                          const EnqueueCall& request) {
  std::vector<EventPtr> listed;
  for (cl_event handle : request.asked.waits()) {
    if (listed.emplace_back(call.event(handle)) == nullptr) return CL_INVALID_EVENT_WAIT_LIST;
    if (info_of<cl_context>(call->real.clGetEventInfo, handle, CL_EVENT_CONTEXT) !=
        context_of(call->real, queue->handle)) {
      return CL_INVALID_CONTEXT;
    }
  }
  for (const EventPtr& event : listed) call.advance(event);
  // A command that is deferred anyway does not block for the rest of its wait list.
  Obstacles obstacles = find_obstacles(*queue, request.type, listed);
  if (!obstacles.any()) {
    for (const EventPtr& event : listed) call.wait_and_advance(event);
    obstacles = find_obstacles(*queue, request.type, listed);
  }
  if (obstacles.failed) return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  if (obstacles.any()) return defer(call, queue, request, std::move(obstacles));
  return is_device_work(request.type) ? send_to_gpu(call, queue, request)
                                      : run_on_host(call, queue, request);
}

void resume_deferred(Call& call, const Event& user_event, cl_int status) {
  std::vector<EventPtr> freed;
  std::erase_if(call->deferred, [&](const EventPtr& event) {
    if (event->unset_user_events.erase(&user_event) == 0) return false;
    std::erase(event->queue->deferred, event);
    std::erase(event->queue->deferred_barriers, event);
    freed.push_back(event);
    return true;
  });
  for (const EventPtr& event : freed) let_go(call, event, status);
}

void finish_as_beignet(Call& call, Queue& queue) {
  call.advance_own(queue, Call::Wait::yes);
  const RealEvent work = queue.lists[os::thread_number()].newest_work;
  cl_event handle = work.get();
  if (handle != nullptr) call.outside([&] { call->real.clWaitForEvents(1, &handle); });
}

// A marker has the GPU's raw counter. A transfer is stamped when it is asked about.
cl_ulong stamp_as_beignet(Event& event, cl_profiling_info name, cl_ulong true_time) {
  if (is_device_work(event.type)) return true_time;
  if (is_marker(event.type))
    return name <= CL_PROFILING_COMMAND_SUBMIT ? 0 : true_time / kNanosecondsPerTick;
  if (name == CL_PROFILING_COMMAND_SUBMIT) name = CL_PROFILING_COMMAND_QUEUED;
  return event.stamps.try_emplace(name, raw_now().count()).first->second;
}

}  // namespace clpulse::simulate::lazy
