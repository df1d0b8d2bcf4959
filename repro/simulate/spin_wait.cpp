// Every wait burns a core, as reported of NVIDIA's and Intel's GPU drivers.

#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace spinning {
namespace {

Table real;

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  if (waitable(real, count, events)) {
    for (cl_event event : std::span(events, count)) {
      if (cl_command_queue queue = real_queue(real, event)) real.clFlush(queue);
    }
    for (cl_event event : std::span(events, count)) {
      while (real_status(real, event) > CL_COMPLETE) continue;
    }
  }
  return real.clWaitForEvents(count, events);
}

cl_int finish(cl_command_queue queue) {
  cl_event marker = nullptr;
  if (real.clEnqueueMarkerWithWaitList(queue, 0, nullptr, &marker) != CL_SUCCESS)
    return real.clFinish(queue);
  wait_for_events(1, &marker);
  const cl_int error = real.clFinish(queue);
  await_failures();
  real.clReleaseEvent(marker);
  return error;
}

cl_int enqueue_spinning(const Submission& asked, Submit submit) {
  if (asked.blocking == CL_FALSE) return submit(asked);
  Submission submission = asked;
  cl_event event = nullptr;
  submission.blocking = CL_FALSE;
  submission.event = &event;
  cl_int error = submit(submission);
  if (error != CL_SUCCESS) return error;
  error = wait_for_events(1, &event);
  await_failures();
  hand_over(real, event, asked, error);
  return error;
}

cl_int set_user_event(cl_event event, cl_int status) {
  return set_real_user_event(real, event, status);
}

struct SpinHook {
  static const Table& next() { return real; }
  static cl_int enqueue(const EnqueueCall& call) {
    return enqueue_spinning(call.asked, call.submit);
  }
};

}  // namespace
}  // namespace spinning

void spin_wait(Table& table) {
  spinning::real = table;
  hook_enqueue_calls<spinning::SpinHook>(table);
  table.clWaitForEvents = spinning::wait_for_events;
  table.clSetUserEventStatus = spinning::set_user_event;
  table.clFinish = spinning::finish;
}

}  // namespace clpulse::simulate
