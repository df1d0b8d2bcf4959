// Which calls advance which events:
//
//   status or profiling query, wait, use in a wait list, release     that event
//   finish, marker, barrier, kernel, copy, fill, last queue release  those this thread enqueued
//   flush, setting a callback, retain, other transfers               none

#include <algorithm>

#include "simulate/lazy_events.hpp"

namespace clpulse::simulate {
namespace lazy {
namespace {

const Table& real() { return everlasting<Model>().real; }

cl_int enqueue_lazily(const EnqueueCall& request) {
  const Submission& asked = request.asked;
  Call call;
  const std::shared_ptr<Queue> queue = call.queue(asked.queue);
  if (queue == nullptr || malformed(asked)) return request.submit(asked);
  if (is_device_work(request.type) || is_marker(request.type))
    call.advance_own(*queue, Call::Wait::no);
  if (call->is_beignet) return enqueue_as_beignet(call, queue, request);
  for (cl_event handle : asked.waits()) {
    if (const EventPtr listed = call.event(handle)) call.advance(listed);
  }
  EventPtr event;
  const cl_int error = submit_and_adopt(call, queue, request, asked, event);
  if (error == CL_SUCCESS) call.add_to_own_list(event);
  return error;
}

struct LazyHook {
  static const Table& next() { return real(); }
  static constexpr auto enqueue = enqueue_lazily;
};

cl_int enqueue_old_marker(cl_command_type type, const Submission& asked) {
  const auto submit = [](const Submission& submission) {
    return real().clEnqueueMarkerWithWaitList(submission.queue, submission.wait_count,
                                              submission.wait_list, submission.event);
  };
  return enqueue_lazily({type, asked, submit, kNoOperands});
}

cl_int enqueue_marker(cl_command_queue queue, cl_event* event) {
  if (event == nullptr) return CL_INVALID_VALUE;
  return enqueue_old_marker(CL_COMMAND_MARKER, {.queue = queue, .event = event});
}

cl_int enqueue_barrier(cl_command_queue queue) {
  if (!everlasting<Model>().is_beignet) return real().clEnqueueBarrier(queue);
  return enqueue_old_marker(CL_COMMAND_BARRIER, {.queue = queue});
}

cl_command_queue adopt_queue(cl_command_queue handle, cl_int* error) {
  if (handle == nullptr) return handle;
  const Call call;
  const auto properties = info_of<cl_command_queue_properties>(real().clGetCommandQueueInfo, handle,
                                                               CL_QUEUE_PROPERTIES);
  if (call->is_beignet && (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    real().clReleaseCommandQueue(handle);
    if (error != nullptr) *error = CL_INVALID_QUEUE_PROPERTIES;
    return nullptr;
  }
  call->queues[handle] = std::make_shared<Queue>(Queue{.handle = handle});
  return handle;
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* error) {
  return adopt_queue(real().clCreateCommandQueue(context, device, properties, error), error);
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* properties,
                                              cl_int* error) {
  return adopt_queue(real().clCreateCommandQueueWithProperties(context, device, properties, error),
                     error);
}

cl_int retain_queue(cl_command_queue handle) {
  const Call call;
  if (const auto queue = call.queue(handle)) {
    ++queue->references;
  } else if (handle != nullptr) {
    call.hazard("a queue is retained after its last release");
  }
  return real().clRetainCommandQueue(handle);
}

cl_int release_queue(cl_command_queue handle) {
  {
    Call call;
    const auto queue = call.queue(handle);
    if (queue != nullptr && queue->references == 1) {
      call.advance_own(*queue, call->is_beignet ? Call::Wait::yes : Call::Wait::no);
    }
    if (queue != nullptr && --queue->references == 0) {
      call->queues.erase(handle);
      call.forget_unused_of(*queue);
    }
  }
  return real().clReleaseCommandQueue(handle);
}

cl_int flush(cl_command_queue handle) {
  const Call call;
  return real().clFlush(handle);
}

cl_int finish(cl_command_queue handle) {
  const cl_int error = everlasting<Model>().is_beignet ? CL_SUCCESS : real().clFinish(handle);
  Call call;
  const auto queue = call.queue(handle);
  if (queue == nullptr) return call->is_beignet ? CL_INVALID_COMMAND_QUEUE : error;
  call->is_beignet ? finish_as_beignet(call, *queue) : call.advance_own(*queue, Call::Wait::no);
  return error;
}

void check_queue_alive(const Call& call, const Event& event) {
  if (event.queue != nullptr && event.queue->references == 0) {
    call.hazard("an event is used after its queue was released");
  }
}

cl_int wait_for_events(cl_uint count, const cl_event* handles) {
  if (everlasting<Model>().is_beignet && handles != nullptr &&
      std::ranges::count(handles, handles + count, nullptr) != 0) {
    return CL_INVALID_EVENT_WAIT_LIST;
  }
  const cl_int error = real().clWaitForEvents(count, handles);
  if (!waitable(real(), count, handles)) return error;
  Call call;
  for (cl_event handle : std::span(handles, count)) {
    const EventPtr event = call.event(handle);
    if (event == nullptr || event->status <= CL_COMPLETE) continue;
    check_queue_alive(call, *event);
    call.advance(event);
  }
  return error;
}

cl_int get_event_info(cl_event handle, cl_event_info name, size_t capacity, void* value,
                      size_t* size) {
  Call call;
  const InfoReply reply{capacity, value, size};
  const EventPtr event = call.event(handle);
  if (event != nullptr && name == CL_EVENT_COMMAND_EXECUTION_STATUS) {
    if (event->status > CL_COMPLETE) check_queue_alive(call, *event);
    call.advance(event);
    return reply.with(event->status);
  }
  if (event != nullptr && name == CL_EVENT_COMMAND_QUEUE && event->queue != nullptr) {
    return reply.with(event->queue->handle);
  }
  if (event != nullptr && name == CL_EVENT_REFERENCE_COUNT) {
    return reply.with(static_cast<cl_uint>(event->references));
  }
  return real().clGetEventInfo(handle, name, capacity, value, size);
}

cl_int get_profiling_info(cl_event handle, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  Call call;
  const EventPtr event = call.event(handle);
  if (event != nullptr) {
    check_queue_alive(call, *event);
    call.advance(event);
    if (event->status != CL_COMPLETE) return CL_PROFILING_INFO_NOT_AVAILABLE;
  }
  const cl_int error = real().clGetEventProfilingInfo(handle, name, capacity, value, size);
  if (error != CL_SUCCESS || event == nullptr || !call->is_beignet) return error;
  const auto true_time = info_of<cl_ulong>(real().clGetEventProfilingInfo, handle, name);
  return InfoReply{capacity, value, size}.with(stamp_as_beignet(*event, name, true_time));
}

cl_int retain_event(cl_event handle) {
  const Call call;
  const EventPtr event = call.event(handle);
  if (event == nullptr) return real().clRetainEvent(handle);
  ++event->references;
  return CL_SUCCESS;
}

cl_int release_event(cl_event handle) {
  Call call;
  const EventPtr event = call.event(handle);
  if (event == nullptr) return real().clReleaseEvent(handle);
  call.advance(event);
  --event->references;
  call.forget_if_unused(event);
  return CL_SUCCESS;
}

cl_int set_callback(cl_event handle, cl_int trigger, Notify notify, void* data) {
  Call call;
  const EventPtr event = call.event(handle);
  if (event == nullptr) return CL_INVALID_EVENT;
  if (notify == nullptr || trigger < CL_COMPLETE || trigger > CL_SUBMITTED) return CL_INVALID_VALUE;
  const cl_int status = event->status;
  if (status <= trigger) {
    call.outside([&] { notify(handle, status, data); });
  } else {
    event->callbacks.push_back({trigger, notify, data});
  }
  return CL_SUCCESS;
}

cl_event create_user_event(cl_context context, cl_int* error) {
  Call call;
  cl_event handle = real().clCreateUserEvent(context, error);
  if (handle != nullptr) call.adopt(handle, nullptr, true)->status = CL_SUBMITTED;
  return handle;
}

cl_int set_user_event(cl_event handle, cl_int status) {
  Call call;
  cl_int error = CL_SUCCESS;
  call.outside([&] { error = real().clSetUserEventStatus(handle, status); });
  const EventPtr event = call.event(handle);
  if (error != CL_SUCCESS || event == nullptr) return error;
  resume_deferred(call, *event, status);
  call.advance(event);
  return CL_SUCCESS;
}

void install(Table& table, bool is_beignet) {
  auto& model = everlasting<Model>();
  model.is_beignet = model.is_beignet || is_beignet;
  if (model.real.clFlush != nullptr) return;  // Both modes were asked for.
  model.real = table;
  hook_enqueue_calls<LazyHook>(table);
  table.clEnqueueMarker = enqueue_marker;
  table.clEnqueueBarrier = enqueue_barrier;
  table.clCreateCommandQueue = create_queue;
  table.clCreateCommandQueueWithProperties = create_queue_with_properties;
  table.clRetainCommandQueue = retain_queue;
  table.clReleaseCommandQueue = release_queue;
  table.clFlush = flush;
  table.clFinish = finish;
  table.clWaitForEvents = wait_for_events;
  table.clGetEventInfo = get_event_info;
  table.clGetEventProfilingInfo = get_profiling_info;
  table.clRetainEvent = retain_event;
  table.clReleaseEvent = release_event;
  table.clSetEventCallback = set_callback;
  table.clCreateUserEvent = create_user_event;
  table.clSetUserEventStatus = set_user_event;
}

}  // namespace
}  // namespace lazy

void beignet(Table& table) {
  lazy::track_memory(table);
  lazy::install(table, true);
  take_identity(table, {"Intel Gen OCL Driver", "Intel", "OpenCL 1.2 beignet 1.1.2",
                        "Intel(R) HD Graphics (simulated)", "1.1.2"});
}

void on_demand(Table& table) { lazy::install(table, false); }

}  // namespace clpulse::simulate
