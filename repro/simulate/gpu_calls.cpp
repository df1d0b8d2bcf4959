// OpenCL's calls on queues and events, answered from the model of a GPU driver.

#include <algorithm>

#include "simulate/gpu_model.hpp"

namespace clpulse::simulate::gpu {
namespace {

// From cl_intel_command_queue_families. Family 1 is the copy engine's.
constexpr cl_queue_properties kQueueFamily = 0x418C;
constexpr cl_queue_properties kQueueIndex = 0x418D;

const Table& real() { return everlasting<Model>().real; }
const Habits& habits() { return everlasting<Model>().habits; }

cl_context context_of_event(cl_event event) {
  return info_of<cl_context>(real().clGetEventInfo, event, CL_EVENT_CONTEXT);
}

bool needs_compute_engine(cl_command_type type) {
  return type == CL_COMMAND_NDRANGE_KERNEL || type == CL_COMMAND_TASK ||
         type == CL_COMMAND_FILL_BUFFER || type == CL_COMMAND_FILL_IMAGE;
}

cl_int check(const EnqueueCall& request, Command& command, std::vector<CommandPtr>& wait_list) {
  const Submission& asked = request.asked;
  const Call call;
  command.queue = call.queue(asked.queue);
  if (command.queue == nullptr) return CL_INVALID_COMMAND_QUEUE;
  if (malformed(asked)) return CL_INVALID_EVENT_WAIT_LIST;
  if (command.queue->copies_only && needs_compute_engine(request.type)) return CL_INVALID_OPERATION;
  for (cl_event handle : asked.waits()) {
    const CommandPtr& listed = wait_list.emplace_back(call.event(handle));
    if (listed == nullptr) return CL_INVALID_EVENT_WAIT_LIST;
    if (context_of_event(handle) != context_of(real(), asked.queue)) return CL_INVALID_CONTEXT;
    if (listed->status < 0 && habits().failure_spoils_queue)
      return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  }
  return CL_SUCCESS;
}

cl_int submit_behind_latch(const EnqueueCall& request, Command& command) {
  cl_int error = CL_SUCCESS;
  command.latch = real().clCreateUserEvent(context_of(real(), request.asked.queue), &error);
  if (error != CL_SUCCESS) return error;
  cl_command_queue aside = create_queue_beside(real(), request.asked.queue, error);
  if (error != CL_SUCCESS) return error;
  error = request.submit({aside, CL_FALSE, 1, &command.latch, &command.handle});
  real().clReleaseCommandQueue(aside);
  if (error != CL_SUCCESS) return error;
  command.memory = memory_of(request);
  for (cl_mem object : command.memory) real().clRetainMemObject(object);
  return CL_SUCCESS;
}

cl_int enqueue(const EnqueueCall& request) {
  const Submission& asked = request.asked;
  const auto command = std::make_shared<Command>();
  command->type = request.type;
  std::vector<CommandPtr> wait_list;
  if (const cl_int error = check(request, *command, wait_list)) return error;
  if (const cl_int error = submit_behind_latch(request, *command)) return error;
  Call call;
  call.add(command, wait_list);
  if (asked.blocking != CL_FALSE) {
    call.wait(command);
    if (command->status < 0) return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  }
  if (asked.event == nullptr) return CL_SUCCESS;
  command->references = 1;
  call->events[*asked.event = command->handle] = command;
  return CL_SUCCESS;
}

struct ModelHook {
  static const Table& next() { return real(); }
  static constexpr auto enqueue = gpu::enqueue;
};

cl_int enqueue_old_marker(cl_command_type type, const Submission& asked) {
  const auto submit = [](const Submission& given) {
    return real().clEnqueueMarkerWithWaitList(given.queue, given.wait_count, given.wait_list,
                                              given.event);
  };
  return enqueue({type, asked, submit, kNoOperands});
}

cl_int enqueue_marker(cl_command_queue queue, cl_event* event) {
  if (event == nullptr) return CL_INVALID_VALUE;
  return enqueue_old_marker(CL_COMMAND_MARKER, {.queue = queue, .event = event});
}

cl_int enqueue_barrier(cl_command_queue queue) {
  return enqueue_old_marker(CL_COMMAND_BARRIER, {.queue = queue});
}

cl_int wait_for_events(cl_uint count, const cl_event* handles) {
  if (!waitable(real(), count, handles)) return real().clWaitForEvents(count, handles);
  Call call;
  std::vector<CommandPtr> commands;
  for (cl_event handle : std::span(handles, count)) {
    const CommandPtr& command = commands.emplace_back(call.event(handle));
    if (command == nullptr) return CL_INVALID_EVENT;
    if (command->queue != nullptr && !command->flushed) call.flush(*command->queue);
  }
  call.need(commands);
  for (const CommandPtr& command : commands) call.wait(command);
  return std::ranges::any_of(commands, [](const CommandPtr& ended) { return ended->status < 0; })
             ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
             : CL_SUCCESS;
}

cl_int enqueue_wait_for_events(cl_command_queue queue, cl_uint count, const cl_event* events) {
  if (habits().wait_for_events_blocks) return wait_for_events(count, events);
  return enqueue_old_marker(CL_COMMAND_BARRIER, {queue, CL_FALSE, count, events});
}

cl_command_queue adopt_queue(cl_command_queue handle, bool copies_only, cl_int* error) {
  if (handle == nullptr) return nullptr;
  const auto queue = std::make_shared<Queue>(handle);
  const auto properties = info_of<cl_command_queue_properties>(real().clGetCommandQueueInfo, handle,
                                                               CL_QUEUE_PROPERTIES);
  if ((properties & ~habits().identity.queue_properties) != 0) {
    set_error(error, CL_INVALID_QUEUE_PROPERTIES);
    return nullptr;
  }
  queue->ordered = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  queue->profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
  queue->copies_only = copies_only;
  const Call call;
  call->queues[handle] = call->programs_queues[handle] = queue;
  return handle;
}

cl_command_queue create_queue(cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* error) {
  return adopt_queue(real().clCreateCommandQueue(context, device, properties, error), false, error);
}

cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                              const cl_queue_properties* properties,
                                              cl_int* error) {
  std::vector<cl_queue_properties> others;
  bool copies_only = false;
  for (const auto* pair = properties; pair != nullptr && pair[0] != 0; pair += 2) {
    const bool ours =
        habits().has_copy_queues && (pair[0] == kQueueFamily || pair[0] == kQueueIndex);
    if (!ours) others.insert(others.end(), pair, pair + 2);
    copies_only = copies_only || (ours && pair[0] == kQueueFamily && pair[1] == 1);
  }
  others.push_back(0);
  return adopt_queue(real().clCreateCommandQueueWithProperties(
                         context, device, properties != nullptr ? others.data() : nullptr, error),
                     copies_only, error);
}

cl_int on_queue(cl_command_queue handle,
                FunctionRef<void(Call&, const std::shared_ptr<Queue>&)> action) {
  Call call;
  const auto queue = call.queue(handle);
  if (queue == nullptr) return CL_INVALID_COMMAND_QUEUE;
  action(call, queue);
  return CL_SUCCESS;
}

cl_int flush(cl_command_queue handle) {
  return on_queue(handle, [](Call& call, const auto& queue) { call.flush(*queue); });
}

cl_int finish(cl_command_queue handle) {
  return on_queue(handle, [](Call& call, const auto& queue) { call.finish(*queue); });
}

cl_int retain_queue(cl_command_queue handle) {
  return on_queue(handle, [](Call& call, const auto& queue) {
    ++queue->references;
    call->programs_queues[queue->handle] = queue;
  });
}

cl_int release_queue(cl_command_queue handle) {
  return on_queue(handle, [](Call& call, const auto& queue) {
    const bool waits = queue->references == 1 && habits().last_release_waits;
    waits ? call.finish(*queue) : call.flush(*queue);
    if (--queue->references == 0) call->programs_queues.erase(queue->handle);
  });
}

cl_int get_queue_info(cl_command_queue handle, cl_command_queue_info name, size_t capacity,
                      void* value, size_t* size) {
  const Call call;
  const auto queue = call.queue(handle);
  if (queue != nullptr && name == CL_QUEUE_REFERENCE_COUNT)
    return InfoReply{capacity, value, size}.with(static_cast<cl_uint>(queue->references));
  return real().clGetCommandQueueInfo(handle, name, capacity, value, size);
}

cl_int on_event(cl_event handle, FunctionRef<cl_int(Call&, const CommandPtr&)> action) {
  Call call;
  const CommandPtr command = call.event(handle);
  return command != nullptr ? action(call, command) : CL_INVALID_EVENT;
}

cl_int get_event_info(cl_event handle, cl_event_info name, size_t capacity, void* value,
                      size_t* size) {
  return on_event(handle, [&](Call& call, const CommandPtr& command) {
    const InfoReply reply{capacity, value, size};
    switch (name) {
      case CL_EVENT_COMMAND_EXECUTION_STATUS:
        call.look(command);
        return reply.with(command->status);
      case CL_EVENT_COMMAND_QUEUE:
        return reply.with(command->queue != nullptr ? command->queue->handle : nullptr);
      case CL_EVENT_REFERENCE_COUNT:
        return reply.with(static_cast<cl_uint>(command->references));
      default:
        return real().clGetEventInfo(handle, name, capacity, value, size);
    }
  });
}

cl_int get_profiling_info(cl_event handle, cl_profiling_info name, size_t capacity, void* value,
                          size_t* size) {
  return on_event(handle, [&](Call& call, const CommandPtr& command) -> cl_int {
    if (!habits().completes_in_batches) call.look(command);
    if (command->status != CL_COMPLETE) return CL_PROFILING_INFO_NOT_AVAILABLE;
    const bool borrows = command->lender != nullptr && command->lender->status == CL_COMPLETE &&
                         name != CL_PROFILING_COMMAND_QUEUED && name != CL_PROFILING_COMMAND_SUBMIT;
    const cl_int error = real().clGetEventProfilingInfo(borrows ? command->lender->handle : handle,
                                                        name, capacity, value, size);
    if (error != CL_SUCCESS || name != CL_PROFILING_COMMAND_END ||
        !habits().migrations_end_at_first_look || !may_end_when_looked_at(command->type)) {
      return error;
    }
    return InfoReply{capacity, value, size}.with(
        info_of<cl_ulong>(real().clGetEventProfilingInfo, handle, name) +
        command->seen_after.count());
  });
}

cl_int retain_event(cl_event handle) {
  return on_event(handle, [](Call&, const CommandPtr& command) {
    ++command->references;
    return CL_SUCCESS;
  });
}

cl_int release_event(cl_event handle) {
  return on_event(handle, [](Call& call, const CommandPtr& command) {
    call.release(command);
    return CL_SUCCESS;
  });
}

cl_int set_callback(cl_event handle, cl_int trigger, Notify notify, void* data) {
  return on_event(handle, [&](Call& call, const CommandPtr& command) {
    if (notify == nullptr || trigger < CL_COMPLETE || trigger > CL_SUBMITTED)
      return CL_INVALID_VALUE;
    call.add_callback(command, {trigger, notify, data});
    return CL_SUCCESS;
  });
}

cl_event create_user_event(cl_context context, cl_int* error) {
  const auto event = std::make_shared<Command>();
  event->handle = real().clCreateUserEvent(context, error);
  event->references = 1;
  event->status = CL_SUBMITTED;
  if (event->handle != nullptr) Call()->events[event->handle] = event;
  return event->handle;
}

cl_int set_user_event(cl_event handle, cl_int status) {
  return on_event(handle, [&](Call& call, const CommandPtr& event) {
    const cl_int error = real().clSetUserEventStatus(handle, status);
    if (error == CL_SUCCESS) call.set_user_event(event, status);
    return error;
  });
}

}  // namespace

void install(Table& table, const Habits& habits) {
  auto& model = everlasting<Model>();
  if (model.real.clFlush != nullptr)
    return say("only the first model of a GPU driver is simulated");
  model.real = table;
  model.habits = habits;
  hook_enqueue_calls<ModelHook>(table);
  table.clEnqueueMarker = enqueue_marker;
  table.clEnqueueBarrier = enqueue_barrier;
  table.clEnqueueWaitForEvents = enqueue_wait_for_events;
  table.clCreateCommandQueue = create_queue;
  table.clCreateCommandQueueWithProperties = create_queue_with_properties;
  table.clRetainCommandQueue = retain_queue;
  table.clReleaseCommandQueue = release_queue;
  table.clGetCommandQueueInfo = get_queue_info;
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
  if (*habits.identity.platform != 0) take_identity(table, habits.identity);
}

}  // namespace clpulse::simulate::gpu
