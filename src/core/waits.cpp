#include "core/waits.hpp"

#include <algorithm>
#include <thread>

#include "core/after_callbacks.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"

namespace clpulse::core {
namespace {

constexpr std::size_t kFewPending = 16;

void drain(Locked& state, poller::Scope scope) {
  auto& queue = static_cast<Queue&>(*scope.track);
  // A command that was set aside for a user event may have had its turn since.
  scope.and_ended = queue.overtakes_blocked && scope.has_positions();
  if (scope.has_positions() && !scope.only_ended) {
    if (queue.profiling) queue.end_bounds.add(scope.through, steady_now());
    engine().catch_up(state, queue, scope.through);
  }
  engine().drain(state, scope);
}

}  // namespace

ProgramWait::ProgramWait(std::string_view name, const Queue* whole_queue,
                         std::span<const CommandRef> commands)
    : wait_{name, observers().empty() ? kAtOnce : steady_now(), whole_queue, commands} {
  poller::this_thread().is_client = true;
  resume_if_exiting();
  for (Observer* observer : observers()) observer->waiting(wait_);
  began_ = engine().now();
}

ProgramWait::~ProgramWait() {
  try {
    for (Observer* observer : observers()) observer->waited(wait_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the wait's result stands.
  }
}

void ProgramWait::drain_queue(poller::Scope scope) const {
  scope.began = began_;
  Locked state = lock();
  drain(state, scope);
}

void ProgramWait::drain_commands(bool succeeded) const {
  for (const CommandRef& command : wait_.commands) {
    // A driver may give up at the first failure, and leave the others pending.
    const cl_int status = succeeded ? CL_COMPLETE : status_of(command->event);
    if (status > CL_COMPLETE) continue;
    // After a failure, commands ahead of this one may still be pending.
    Locked state = lock();
    const bool ends_last = status == CL_COMPLETE && command->queue().ordered && !command->adopted;
    drain(state, {began_, &command->queue(), ends_last ? command->position : Position::none,
                  command.get()});
  }
}

cl_int wait_for_events(cl_uint count, const cl_event* events) {
  if (count == 0 || events == nullptr) return CL_INVALID_VALUE;
  std::vector<CommandRef> commands;
  commands.reserve(count);
  cl_int error = CL_SUCCESS;
  {
    Locked state = lock();
    for (cl_event event : std::span(events, count)) {
      if (!commands.emplace_back(hold(state, event, error))) return error;
    }
  }
  for (const CommandRef& command : commands) flush_as_program(command->queue(), false);
  const ProgramWait wait("clWaitForEvents", nullptr, commands);
  error = commands.front()->queue().driver.wait(commands, events);
  if (error == CL_SUCCESS || error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) {
    wait.drain_commands(error == CL_SUCCESS);
  }
  return error;
}

cl_int finish(cl_command_queue handle) {
  const QueueRef queue = hold_queue(handle);
  if (!queue) return cl().clFinish(handle);
  const HandleUse use(*queue);
  flush_as_program(*queue, false);
  const ProgramWait wait("clFinish", queue.get(), {});
  const Position newest = queue->newest;
  const cl_int error = queue->driver.finish(*queue);
  // Some drivers pass on a command's failure, perhaps before the others have ended.
  const bool failed = error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  if (error != CL_SUCCESS && !failed) return error;
  wait.drain_queue(
      {.track = queue.get(), .through = newest, .whole_queue = true, .only_ended = failed});
  await_deferred_work_briefly();
  if (!queue->profiling) return error;
  Locked state = lock();
  if (queue->last_work && queue->last_work->position <= newest) queue->last_work.reset(state);
  return error;
}

cl_int flush_queue(cl_command_queue handle) {
  poller::this_thread().is_client = true;
  resume_if_exiting();
  // An observer may let a callback run, and that may release the queue.
  if (Queue* own = observers().empty() ? program_queue(handle) : nullptr)
    return flush_as_program(*own, true);
  const QueueRef queue = hold_queue(handle);
  return queue ? flush_as_program(*queue, true) : cl().clFlush(handle);
}

void sleep_on(Command& command) {
  using namespace std::chrono_literals;
  prepare_engine();
  Locked state = lock();
  for (Duration pause = 20us; !engine().sleep_on(state, command);
       pause = std::min<Duration>(2 * pause, 2ms)) {
    flush(state, command.queue(), true);
    state.unlock();
    if (status_of(command.event) <= CL_COMPLETE) return;
    std::this_thread::sleep_for(pause);
    state.lock();
  }
}

void await_end(Command& command) {
  if (status_of(command.event) > CL_COMPLETE) sleep_on(command);
}

void await_pending(Queue& queue, OutOfTurn out_of_turn, Position before) {
  std::vector<CommandRef> pending;
  Locked state = lock();
  // Those that were only recorded would pile up between the poller's passes.
  if (queue.size > kFewPending) state->ledger.schedule(queue, kAtOnce);
  pending.reserve(queue.size);
  for_each_pending(state, queue, [&](Command& command) {
    if (command.position < before &&
        (out_of_turn == OutOfTurn::include || command.placement != Placement::out_of_turn)) {
      pending.emplace_back(state, command);
    }
  });
  engine().alert_and_unlock(state);
  // The newest first: the others have then usually ended.
  for (; !pending.empty(); pending.pop_back()) await_end(*pending.back());
}

}  // namespace clpulse::core
