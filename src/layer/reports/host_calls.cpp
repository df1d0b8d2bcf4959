// Records builds, waits, callbacks and user events.

#include <unistd.h>

#include "layer/reports/catalog.hpp"
#include "layer/reports/reporter.hpp"
#include "layer/reports/reports.hpp"

namespace clpulse::layer::reports {
namespace {

using report::Activity;

void end_build(std::string_view name, Nanoseconds started, cl_program program) {
  post_span(Activity::build, name, started);
  forget_launches_of(program);
  renew_exit_handler();
}

template <typename... Rest>
cl_int CL_API_CALL time_build(cl_program program, Rest... rest) {
  const Nanoseconds started = now();
  const cl_int error = inner.clBuildProgram(program, rest...);
  end_build("clBuildProgram", started, program);
  return error;
}

template <typename... Rest>
cl_int CL_API_CALL time_compile(cl_program program, Rest... rest) {
  const Nanoseconds started = now();
  const cl_int error = inner.clCompileProgram(program, rest...);
  end_build("clCompileProgram", started, program);
  return error;
}

template <typename... Args>
cl_program CL_API_CALL time_link(Args... args) {
  const Nanoseconds started = now();
  cl_program program = inner.clLinkProgram(args...);
  end_build("clLinkProgram", started, program);
  return program;
}

// Some drivers generate machine code only when they are asked for the binary.
cl_int CL_API_CALL time_binary_query(cl_program program, cl_program_info name, size_t capacity,
                                     void* value, size_t* size) {
  const Nanoseconds started = now();
  const cl_int error = inner.clGetProgramInfo(program, name, capacity, value, size);
  if (name == CL_PROGRAM_BINARY_SIZES || name == CL_PROGRAM_BINARIES) {
    post_span(Activity::build, "clGetProgramInfo", started);
  }
  return error;
}

cl_int CL_API_CALL release_kernel(cl_kernel kernel) {
  note_kernel_release();
  return inner.clReleaseKernel(kernel);
}

cl_int CL_API_CALL time_finish(cl_command_queue queue) {
  const Nanoseconds started = now();
  const cl_int error = inner.clFinish(queue);
  post_span(Activity::wait, "clFinish", started);
  return error;
}

cl_int CL_API_CALL time_wait(cl_uint count, const cl_event* events) {
  const Nanoseconds started = now();
  const cl_int error = inner.clWaitForEvents(count, events);
  post_span(Activity::wait, "clWaitForEvents", started);
  return error;
}

void CL_CALLBACK run_timed_callback(cl_event event, cl_int status, void* data) {
  const std::unique_ptr<poller::Request> request(static_cast<poller::Request*>(data));
  const Nanoseconds started = now();
  request->notify(event, status, request->data);
  post_span(Activity::callback, "callback", started);
}

cl_int set_timed_callback(cl_event event, cl_int trigger, poller::Notify notify, void* data) {
  return watch_and_time({.event = event, .trigger = trigger, .notify = notify, .data = data},
                        [](const poller::Request& request) {
                          return inner.clSetEventCallback(request.event, request.trigger,
                                                          request.notify, request.data);
                        });
}

cl_event CL_API_CALL create_anchored_user_event(cl_context context, cl_int* error) {
  cl_event event = inner.clCreateUserEvent(context, error);
  try {
    arrows_for(event, {});
  } catch (const std::bad_alloc&) {
    warn_of_lost_record();
  }
  return event;
}

// The arrows to the commands that waited for a user event start at this call.
cl_int time_user_event(cl_event event, cl_int status) {
  const report::Arrows found = arrows_for(nullptr, {&event, 1});
  const Nanoseconds started = now();
  const cl_int error = inner.clSetUserEventStatus(event, status);
  if (error == CL_SUCCESS) {
    post_span(Activity::user_event, "clSetUserEventStatus", started,
              {.own = found.waits_for.empty() ? nullptr : found.waits_for.front()});
  }
  return error;
}

}  // namespace

int this_thread_id() {
  thread_local std::pair<int, unsigned> id_and_generation;
  if (id_and_generation.first == 0 || id_and_generation.second != generation) {
    id_and_generation = {gettid(), generation};
  }
  return id_and_generation.first;
}

void post_span(Activity activity, std::string_view name, Nanoseconds started,
               report::Arrows arrows) noexcept try {
  post(PostedSpan{{activity, this_thread_id(), name, started, now()}, std::move(arrows)});
} catch (const std::bad_alloc&) {
  warn_of_lost_record();
}

void hook_host_calls(Driver& table) {
  table.clBuildProgram = time_build;
  table.clCompileProgram = time_compile;
  table.clLinkProgram = time_link;
  table.clGetProgramInfo = time_binary_query;
  table.clReleaseKernel = release_kernel;
  table.clSetEventCallback = boundary<set_timed_callback>;
  if (!tracing()) return;
  table.clFinish = time_finish;
  table.clWaitForEvents = time_wait;
  table.clCreateUserEvent = create_anchored_user_event;
  table.clSetUserEventStatus = boundary<time_user_event>;
}

}  // namespace clpulse::layer::reports

cl_int clpulse::layer::watch_and_time(const poller::Request& request,
                                      cl_int (*watch)(const poller::Request&)) {
  if (!settings().reports.any() || request.listener != poller::Listener::callback ||
      request.notify == nullptr) {
    return watch(request);
  }
  auto* original = new poller::Request(request);
  poller::Request timed = request;
  timed.notify = reports::run_timed_callback;
  timed.data = original;
  const cl_int error = watch(timed);
  if (error != CL_SUCCESS) delete original;
  return error;
}
