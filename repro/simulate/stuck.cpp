// Kernels never end, and nothing reports an error, as after a GPU reset: each waits for a hidden
// user event that is never set. Nor does a user event's failure reach the commands that wait for
// it.

#include <map>
#include <set>

#include "common/guarded.hpp"
#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace sticking {
namespace {

struct Wreck {
  std::set<cl_command_queue> queues;
  // Statuses to show: of each queue's first kernel, and of failed user events. Never released.
  std::map<cl_event, cl_int> shown;
};

Table real;

cl_int enqueue_stuck(const Submission& asked, Submit submit) {
  if (malformed(asked)) return submit(asked);
  Submission submission = asked;
  cl_event event = nullptr;
  submission.event = &event;
  cl_event never = real.clCreateUserEvent(context_of(real, asked.queue), nullptr);
  const cl_int error = submit_behind(never, submission, submit);
  if (error != CL_SUCCESS) return error;
  auto wreck = everlasting<Guarded<Wreck>>().lock();
  if (wreck->queues.insert(asked.queue).second && asked.wait_count == 0)
    wreck->shown[event] = CL_RUNNING;
  hand_over(real, event, asked, error);
  return error;
}

struct StuckHook {
  static const Table& next() { return real; }
  static cl_int enqueue(const EnqueueCall& call) {
    return call.kernel != nullptr ? enqueue_stuck(call.asked, call.submit)
                                  : call.submit(call.asked);
  }
};

cl_int get_event_info(cl_event event, cl_event_info name, size_t capacity, void* value,
                      size_t* size) {
  const auto wreck = everlasting<Guarded<Wreck>>().lock();
  const auto shown = wreck->shown.find(event);
  if (name != CL_EVENT_COMMAND_EXECUTION_STATUS || shown == wreck->shown.end())
    return real.clGetEventInfo(event, name, capacity, value, size);
  return InfoReply{capacity, value, size}.with(shown->second);
}

cl_int set_user_event(cl_event event, cl_int status) {
  if (status >= 0 || event == nullptr || real_queue(real, event) != nullptr ||
      real_status(real, event) <= CL_COMPLETE) {
    return real.clSetUserEventStatus(event, status);
  }
  real.clRetainEvent(event);
  const bool first = everlasting<Guarded<Wreck>>().lock()->shown.emplace(event, status).second;
  return first ? CL_SUCCESS : CL_INVALID_OPERATION;
}

}  // namespace
}  // namespace sticking

void stuck(Table& table) {
  sticking::real = table;
  hook_enqueue_calls<sticking::StuckHook>(table);
  table.clSetUserEventStatus = sticking::set_user_event;
  table.clGetEventInfo = sticking::get_event_info;
}

}  // namespace clpulse::simulate
