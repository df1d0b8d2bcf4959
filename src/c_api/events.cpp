// Queues, events, commands and named ranges.

#include <bit>
#include <vector>

#include "c_api/handles.hpp"
#include "runtime/access.hpp"

CLPULSE_HANDLE(range, clpulse::NamedRange);

namespace clpulse::c_api {
namespace {

std::vector<Command> commands_of(const clpulse_command* handles, std::size_t count) {
  std::vector<Command> commands;
  for (clpulse_command handle : array(handles, count, "commands"))
    commands.push_back(*object_of(handle));
  return commands;
}

// The place is checked before the wait, and reads false after a failure.
void answer(cl_bool* place, FunctionRef<bool()> ask) {
  *required(place, "the place for the answer") = CL_FALSE;
  *place = ask() ? CL_TRUE : CL_FALSE;
}

}  // namespace
}  // namespace clpulse::c_api

using namespace clpulse;
using namespace clpulse::c_api;

cl_int clpulse_queue_adopt(cl_command_queue existing, clpulse_queue* queue) {
  return create(__func__, queue, [&] {
    return std::make_shared<Queue>(opencl(existing, "the queue", CL_INVALID_COMMAND_QUEUE));
  });
}

cl_int clpulse_queue_create(cl_context context, cl_device_id device,
                            cl_command_queue_properties properties, clpulse_queue* queue) {
  return create(__func__, queue, [&] {
    if (properties > (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
      throw BadArgument("for other properties, make the queue yourself and adopt it");
    return std::make_shared<Queue>(
        opencl(context, "the context", CL_INVALID_CONTEXT),
        opencl(device, "the device", CL_INVALID_DEVICE),
        QueueOptions{.profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0,
                     .out_of_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0});
  });
}

cl_int clpulse_queue_default(clpulse_queue* queue) {
  return create(__func__, queue, [] { return std::make_shared<Queue>(runtime::default_queue()); });
}

cl_int clpulse_queue_get(clpulse_queue queue, cl_command_queue* handle, cl_context* context,
                         cl_device_id* device) {
  return guarded(__func__, [&] {
    const auto own = object_of(queue);
    if (handle != nullptr) *handle = own->get();
    if (context != nullptr) *context = own->context();
    if (device != nullptr) *device = own->device();
  });
}

cl_int clpulse_queue_wait_event(clpulse_queue queue, clpulse_event event) {
  return guarded(__func__, [&] { object_of(queue)->wait_event(*object_of(event)); });
}

cl_int clpulse_queue_wait_command(clpulse_queue queue, clpulse_command command) {
  return guarded(__func__, [&] { object_of(queue)->wait_event(*object_of(command)); });
}

cl_int clpulse_queue_enqueue_host_function(clpulse_queue queue, void (*function)(void*),
                                           void* data) {
  return guarded(__func__, [&] {
    required(function, "the function");
    object_of(queue)->enqueue_host_function([function, data] { function(data); });
  });
}

cl_int clpulse_queue_query(clpulse_queue queue, cl_bool* idle) {
  return guarded(__func__, [&] { answer(idle, [&] { return object_of(queue)->query(); }); });
}

cl_int clpulse_queue_synchronize(clpulse_queue queue) {
  return guarded(__func__, [&] { object_of(queue)->synchronize(); });
}

cl_int clpulse_queue_release(clpulse_queue queue) { return release(__func__, queue); }

cl_int clpulse_event_create(unsigned flags, clpulse_event* event) {
  return create(__func__, event, [&] {
    if (flags > (CLPULSE_EVENT_TIMING | CLPULSE_EVENT_BLOCKING | CLPULSE_EVENT_INTERPROCESS))
      throw BadArgument("the flags have a bit that is no CLPULSE_EVENT_ flag");
    return std::make_shared<Event>(
        EventOptions{.enable_timing = (flags & CLPULSE_EVENT_TIMING) != 0,
                     .blocking = (flags & CLPULSE_EVENT_BLOCKING) != 0,
                     .interprocess = (flags & CLPULSE_EVENT_INTERPROCESS) != 0});
  });
}

cl_int clpulse_event_ipc_handle(clpulse_event event, clpulse_ipc_handle* handle) {
  return guarded(__func__, [&] {
    *required(handle, "the handle") =
        std::bit_cast<clpulse_ipc_handle>(object_of(event)->ipc_handle());
  });
}

cl_int clpulse_event_from_ipc_handle(const clpulse_ipc_handle* handle, clpulse_event* event) {
  return create(__func__, event, [&] {
    return std::make_shared<Event>(
        Event::from_ipc_handle(std::bit_cast<IpcHandle>(*required(handle, "the handle"))));
  });
}

cl_int clpulse_event_record(clpulse_event event, clpulse_queue queue) {
  return guarded(__func__, [&] { object_of(event)->record(*object_of(queue)); });
}

cl_int clpulse_event_snapshot(clpulse_event event, clpulse_event* snapshot) {
  return create(__func__, snapshot, [&] {
    return std::make_shared<Event>(runtime::Access::snapshot(*object_of(event)));
  });
}

cl_int clpulse_event_query(clpulse_event event, cl_bool* complete) {
  return guarded(__func__, [&] { answer(complete, [&] { return object_of(event)->query(); }); });
}

cl_int clpulse_event_synchronize(clpulse_event event) {
  return guarded(__func__, [&] { object_of(event)->synchronize(); });
}

cl_int clpulse_event_wait(clpulse_event event, double timeout, cl_bool* complete) {
  return guarded(__func__, [&] {
    answer(complete, [&] { return object_of(event)->wait_for(timeout_of(timeout)); });
  });
}

cl_int clpulse_event_elapsed_time(clpulse_event start, clpulse_event end, double* milliseconds) {
  return guarded(__func__, [&] {
    required(milliseconds, "the place for the time");
    *milliseconds = object_of(start)->elapsed_time(*object_of(end));
  });
}

cl_int clpulse_event_release(clpulse_event event) { return release(__func__, event); }

cl_int clpulse_command_adopt(cl_event event, clpulse_command* command) {
  return create(__func__, command, [&] {
    return std::make_shared<Command>(opencl(event, "the event", CL_INVALID_EVENT));
  });
}

cl_int clpulse_command_status(clpulse_command command, cl_int* status) {
  return guarded(__func__, [&] {
    *required(status, "the place for the status") = object_of(command)->status();
  });
}

cl_int clpulse_command_wait(clpulse_command command, double timeout, cl_bool* complete) {
  return guarded(__func__, [&] {
    answer(complete, [&] { return object_of(command)->wait_for(timeout_of(timeout)); });
  });
}

cl_int clpulse_command_wait_all(const clpulse_command* commands, size_t count, double timeout,
                                cl_bool* complete) {
  return guarded(__func__, [&] {
    answer(complete, [&] { return wait_all(commands_of(commands, count), {timeout_of(timeout)}); });
  });
}

cl_int clpulse_command_wait_any(const clpulse_command* commands, size_t count, double timeout,
                                size_t* index) {
  return guarded(__func__, [&] {
    *required(index, "the place for the index") = count;
    *index = wait_any(commands_of(commands, count), {timeout_of(timeout)}).value_or(count);
  });
}

cl_int clpulse_command_timestamps(clpulse_command command, clpulse_completion* times) {
  return guarded(__func__, [&] {
    size_of(times, "the completion");
    write_struct(times, "the completion",
                 completion_of({CL_COMPLETE, object_of(command)->timestamps()}));
  });
}

cl_int clpulse_command_on_complete(clpulse_command command,
                                   void (*callback)(const clpulse_completion*, void*), void* data) {
  return guarded(__func__, [&] {
    required(callback, "the callback");
    object_of(command)->on_complete([callback, data](const Completion& completion) {
      const clpulse_completion converted = completion_of(completion);
      callback(&converted, data);
    });
  });
}

cl_int clpulse_command_descriptor(clpulse_command command, int* descriptor) {
  return guarded(__func__, [&] {
    *required(descriptor, "the place for the descriptor") = object_of(command)->file_descriptor();
  });
}

cl_int clpulse_command_release(clpulse_command command) { return release(__func__, command); }

cl_int clpulse_range_begin(const char* name, clpulse_range* range) {
  return create(__func__, range,
                [&] { return std::make_shared<NamedRange>(required(name, "the name")); });
}

cl_int clpulse_range_end(clpulse_range range) { return release(__func__, range); }
