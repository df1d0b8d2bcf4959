#include <sstream>

#include "differential/plan.hpp"

namespace clpulse::differential {
namespace {

constexpr const char* kOperations[] = {
    "nothing",
    "kernel",
    "command buffer",
    "kernel that records the order",
    "fill",
    "copy",
    "write",
    "read",
    "map and unmap",
    "marker",
    "barrier",
    "create user event",
    "set user event",
    "set callback",
    "release event",
    "release",
    "flush",
    "finish",
    "wait for",
    "poll",
    "blocking read during which a callback releases the event in its wait list,"};
constexpr const char* kStorages[] = {"buffer", "sub-buffer", "SVM", "USM"};
constexpr const char* kStates[] = {"CL_COMPLETE", "CL_RUNNING", "CL_SUBMITTED"};
constexpr const char* kActions[] = {"", " that sleeps", " that releases the event",
                                    " that enqueues on queue "};

bool uses_queue(const Step& step) {
  using enum Operation;
  return is_command(step.operation) || step.operation == release_queue || step.operation == flush ||
         step.operation == finish || step.operation == release_during_read;
}

void describe_command(std::ostream& out, const Plan& plan, const PlannedStep& step) {
  using enum Operation;
  const auto array = [&](std::size_t number) {
    out << kStorages[static_cast<int>(plan.arrays[number])] << ' ' << number;
  };
  if (step.operation != marker && step.operation != barrier && step.operation != record_order) {
    out << ", ";
    array(step.array);
    if (step.operation == copy) {
      out << " from ";
      array(step.source);
    } else if (step.operation != read) {
      out << ", value " << step.value;
    }
  }
  if (step.opencl_1_1) out << ", by the OpenCL 1.1 call";
  if (!step.has_event) out << ", no event";
  if (step.outcome != Outcome::completes)
    out << (step.outcome == Outcome::fails ? ", fails" : ", may fail");
  if (!step.events.empty()) out << ", wait list";
}

// Only those that its own thread's order, and the others listed, do not imply.
StepSet waits_of_thread(const Plan& plan, const PlannedStep& step) {
  StepSet steps = step.after;
  for (const std::size_t earlier : members(step.after)) {
    steps &= ~plan.steps[earlier].after;
    if (plan.steps[earlier].thread == step.thread) steps.reset(earlier);
  }
  return steps;
}

}  // namespace

std::string describe(const Plan& plan, std::size_t number) {
  const PlannedStep& step = plan.steps[number];
  std::ostringstream out;
  out << '#' << number << " thread " << step.thread << ": "
      << (step.blocking && is_command(step.operation) ? "blocking " : "")
      << kOperations[static_cast<int>(step.operation)];
  if (uses_queue(step)) out << " (queue " << step.queue << ')';
  if (is_command(step.operation)) describe_command(out, plan, step);
  for (const std::size_t event : step.events) out << " #" << event;
  if (step.operation == Operation::set_user_event) out << " to " << step.status;
  if (step.operation == Operation::set_callback) {
    out << " for " << kStates[step.status] << kActions[static_cast<int>(step.action)];
    if (step.action == Action::enqueue) out << step.queue;
  }
  for (const std::size_t queue : step.flushes) out << "; flushes queue " << queue;
  for (const std::size_t earlier : members(waits_of_thread(plan, step)))
    out << "; once #" << earlier << " has returned";
  return out.str();
}

std::string describe(const Plan& plan) {
  std::set<std::size_t> queues;
  std::string steps;
  for (std::size_t number = 0; number < plan.steps.size(); ++number) {
    const PlannedStep& step = plan.steps[number];
    if (step.operation == Operation::none) continue;
    if (uses_queue(step) || step.action == Action::enqueue) queues.insert(step.queue);
    steps += "  " + describe(plan, number) + '\n';
  }
  std::ostringstream out;
  for (const std::size_t queue : queues) {
    const QueueKind& kind = plan.queues[queue];
    out << "  queue " << queue << (kind.out_of_order ? ": out of order" : ": in order")
        << (kind.profiling ? ", profiling" : "")
        << (kind.from_extension ? ", from clCreateCommandQueueWithPropertiesKHR" : "") << '\n';
  }
  out << steps << "  then: await the callbacks, finish the queues, wait for the events, read all\n";
  return out.str();
}

}  // namespace clpulse::differential
