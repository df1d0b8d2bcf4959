#include "core/command.hpp"

#include "common/invariant.hpp"
#include "core/model.hpp"

namespace clpulse::core {
namespace {

// A complete event may have outlived its queue, so that handle is only compared, never used.
QueueRef queue_of_unseen(cl_event event) {
  const auto query = cl().clGetEventInfo;
  auto* handle = info_of<cl_command_queue>(query, event, CL_EVENT_COMMAND_QUEUE);
  if (handle != nullptr) {
    if (QueueRef known = find_queue(handle); known && known->usable()) return known;
    if (QueueRef alive = status_of(event) > CL_COMPLETE ? hold_queue(handle) : QueueRef()) {
      return alive;
    }
  }
  auto* context = info_of<cl_context>(query, event, CL_EVENT_CONTEXT);
  if (handle != nullptr) return stand_in_queue(handle, context);
  const DriverRecord& driver = driver_of(context);
  const bool hooked =
      setup().sees_every_call &&
      info_of<cl_command_type>(query, event, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_USER;
  Locked state = lock();
  return {state, hooked ? *driver.user_events : *driver.other_events};
}

CommandRef adopt(cl_event event, cl_int& error) {
  error = event != nullptr ? cl().clRetainEvent(event) : CL_INVALID_EVENT;
  if (error != CL_SUCCESS) return {};
  std::unique_ptr<_cl_event, decltype(cl().clReleaseEvent)> retained(event, cl().clReleaseEvent);
  const QueueRef queue = queue_of_unseen(event);
  Locked state = lock();
  if (Command* rival = tables(state).commands.find(event)) return {state, *rival};
  // It was enqueued before whichever command comes next.
  const Position position =
      queue->handle != nullptr ? queue->after_newest() : queue->next_position();
  CommandRef command = make_command(state, event, *queue, position);
  std::ignore = retained.release();
  command->adopted = true;
  command->placement = Placement::approximate;
  return command;
}

// Null if the driver counts the program's references.
Command* counted(Locked& state, cl_event event) {
  Command* command = tables(state).commands.find(event);
  return command != nullptr && !command->adopted ? command : nullptr;
}

void flush_for_poll(cl_event event, cl_int status) {
  QueueRef queue;
  Locked state = lock();
  const Command* command = counted(state, event);
  if (command == nullptr || !command->queue().usable()) return;
  const Position position = command->position;
  queue = QueueRef(state, command->queue());
  if (position > queue->flushed.load() && !queue->blockers.blocks(position)) {
    const bool needs_flush = status == CL_QUEUED && position > queue->flushed_for_polls;
    // A program may poll a new event each time, and never the same one twice.
    if (needs_flush || queue->flushed_for_polls != Position::none) queue->flush_next_event = true;
    if (needs_flush) flush_for_polls(state, *queue);
  }
  queue.reset(state);
}

cl_int tell_of_poll(cl_event event, cl_int status) try {
  cl_int error = CL_SUCCESS;
  const CommandRef command = hold(event, error);
  if (!command) return status;
  for (Observer* observer : observers()) status = observer->polled(*command, status);
  return status;
} catch (const std::bad_alloc&) {
  return status;
}

}  // namespace

Queue& Command::queue() const { return static_cast<Queue&>(track); }

CommandRef hold(Locked& state, cl_event event, cl_int& error) {
  if (Command* known = tables(state).commands.find(event)) [[likely]] {
    return {state, *known};
  }
  state.unlock();
  CommandRef command = adopt(event, error);
  state.lock();
  return command;
}

CommandRef hold(cl_event event, cl_int& error) {
  Locked state = lock();
  return hold(state, event, error);
}

CommandRef share(Command& command) {
  Locked state = lock();
  return {state, command};
}

CommandRef make_command(Locked& state, cl_event event, Queue& queue, Position position) {
  Command* command = state->ledger.slabs.make<Command>(event, queue, position);
  ++queue.references;
  tables(state).commands.insert(*command);
  return CommandRef::take_over(command);
}

Details& details_of(Locked& state, Command& command, cl_command_type type, Details::Known known,
                    Instant enqueued) {
  if (Details* details = command.details()) return *details;
  Details& details = *state->ledger.slabs.make<Details>();
  details.type = type;
  details.known = known;
  details.enqueued = details.returned = enqueued;
  command.attach(details);
  return details;
}

void follow(Locked& state, Command& command, poller::Interest interest) {
  Details& details = *command.details();
  if (command.finished() && !details.ended()) {
    details.status = command.status;
    details.seen = steady_now();
  }
  if (details.ended()) return;
  if (!std::exchange(details.followed, true)) command.observed = true;
  engine().watch(state, command, interest);
}

void release(Locked& state, Command& command) {
  CLPULSE_INVARIANT(command.references != 0);
  --command.references;
  if (command.references != 0) return;
  CLPULSE_INVARIANT(command.stage == Command::Stage::unwatched && command.undelivered == 0);
  if (command.keep_until_end && !command.ended()) {
    engine().watch(state, command, poller::Interest::record);
    engine().alert_and_unlock(state);
    return state.lock();
  }
  // The entry goes first, because the driver may reuse the address as soon as it is released.
  tables(state).commands.erase(command);
  Queue& queue = command.queue();
  cl_event event = command.event;
  if (queue.signalled_by_hook) queue.blockers.forget(command.position);
  CommandRef work_ahead;
  if (Details* details = command.details()) {
    CLPULSE_INVARIANT(details->dependencies.empty() && details->listeners.empty() &&
                      details->followers.empty() && queue.series_first != &command);
    work_ahead = std::move(details->work_ahead);
    state->ledger.slabs.destroy(details);
  }
  state->ledger.slabs.destroy(&command);
  state.unlock();
  cl().clReleaseEvent(event);
  state.lock();
  work_ahead.reset(state);
  release(state, queue);
}

cl_int retain_event(cl_event event) {
  Locked state = lock();
  if (Command* command = counted(state, event)) {
    ++command->references;
    if (Details* details = command->details()) ++details->program_references;
    return CL_SUCCESS;
  }
  state.unlock();
  return cl().clRetainEvent(event);
}

cl_int release_event(cl_event event) {
  Locked state = lock();
  if (Command* command = counted(state, event)) {
    Details* details = command->details();
    if (details != nullptr && details->program_references != 0) --details->program_references;
    release(state, *command);
    return CL_SUCCESS;
  }
  const bool may_be_parents = os::forks != 0 && event != nullptr;
  state.unlock();
  // The parent counted references that its driver never saw. A leak in the child harms nothing.
  return may_be_parents ? CL_SUCCESS : cl().clReleaseEvent(event);
}

cl_int get_event_info(cl_event event, cl_event_info name, size_t capacity, void* value,
                      size_t* size) {
  const InfoReply reply{capacity, value, size};
  if (name == CL_EVENT_COMMAND_QUEUE) {
    // A workaround may have given the command to another queue.
    Locked state = lock();
    if (const Command* command = counted(state, event)) return reply.with(command->queue().handle);
  }
  if (name == CL_EVENT_COMMAND_TYPE) {
    Locked state = lock();
    const Command* command = counted(state, event);
    const Details* details = command != nullptr ? command->details() : nullptr;
    if (details != nullptr && details->retyped) return reply.with(details->type);
  }
  const cl_int error = cl().clGetEventInfo(event, name, capacity, value, size);
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && error == CL_SUCCESS && value != nullptr) {
    cl_int status = CL_COMPLETE;
    std::memcpy(&status, value, sizeof status);
    if (status > CL_COMPLETE) flush_for_poll(event, status);
    if (!observers().empty()) reply.with(tell_of_poll(event, status));
  }
  if (name != CL_EVENT_REFERENCE_COUNT || error != CL_SUCCESS) return error;
  const auto drivers = info_of<cl_uint>(cl().clGetEventInfo, event, name);
  Locked state = lock();
  const Command* command = counted(state, event);
  if (command == nullptr) return error;
  const cl_uint pollers = command->stage != Command::Stage::unwatched ? 1 : 0;
  return reply.with(std::max<cl_uint>(drivers - 1 + command->references - pollers, 1));
}

void reveal_end(Command& command) {
  for (Observer* observer : observers()) observer->end_revealed(command);
}

cl_int status_of(cl_event event) {
  cl_int status = CL_QUEUED;
  const cl_int error = cl().clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status,
                                           &status, nullptr);
  return error == CL_SUCCESS ? status : error;
}

}  // namespace clpulse::core
