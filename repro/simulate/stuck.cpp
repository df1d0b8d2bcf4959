// Kernels never end, and nothing reports an error, as after a GPU reset. Each waits for a hidden user
// event that is never set.

#include <set>

#include "common/guarded.hpp"
#include "simulate/simulation.hpp"

namespace clpulse::simulate {
namespace sticking {
namespace {

struct Wreck {
  std::set<cl_command_queue> queues;
  std::set<cl_event> running;  // Each queue's first kernel. They are never released.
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
  if (wreck->queues.insert(asked.queue).second && asked.wait_count == 0) wreck->running.insert(event);
  hand_over(real, event, asked, error);
  return error;
}

struct StuckHook {
  static const Table& next() { return real; }
  template <auto Slot, cl_command_type Type, typename Arguments>
  static cl_int enqueue(const Arguments& arguments, const Submission& asked, Submit submit) {
    return kernel_of<Type>(arguments) != nullptr ? enqueue_stuck(asked, submit) : submit(asked);
  }
};

cl_int get_event_info(cl_event event, cl_event_info name, size_t capacity, void* value, size_t* size) {
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && everlasting<Guarded<Wreck>>().lock()->running.contains(event)) {
    return InfoReply{capacity, value, size}.with(cl_int{CL_RUNNING});
  }
  return real.clGetEventInfo(event, name, capacity, value, size);
}

}  // namespace
}  // namespace sticking

void stuck(Table& table) {
  sticking::real = table;
  hook_enqueue_calls<sticking::StuckHook>(table);
  table.clGetEventInfo = sticking::get_event_info;
}

}  // namespace clpulse::simulate
