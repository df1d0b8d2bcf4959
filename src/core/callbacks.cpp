#include "core/callbacks.hpp"

#include "core/critical_section.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"

namespace clpulse::core {
namespace {

void run_within(std::span<Observer* const> outer, Command& command, const Callback& callback,
                cl_int status) {
  if (outer.empty()) return callback.notify(command.event, status, callback.data);
  outer.front()->around_callback(command, callback,
                                 [&] { run_within(outer.subspan(1), command, callback, status); });
}

// The engine still flushes and polls, so that the driver gets to deliver.
cl_int leave_to_driver(Command& command, const Callback& callback) {
  struct Relay {
    CommandRef command;
    Callback callback;
  };
  auto relay = std::make_unique<Relay>(Relay{share(command), callback});
  const auto notify = [](cl_event, cl_int status, void* data) {
    CriticalSection::run_outside([status, data] {
      const std::unique_ptr<Relay> own(static_cast<Relay*>(data));
      run_callback(*own->command, own->callback, status);
    });
  };
  Locked state = lock();
  engine().watch(state, command, poller::Interest::progress);
  engine().alert_and_unlock(state);
  const cl_int error =
      cl().clSetEventCallback(command.event, callback.trigger, notify, relay.get());
  if (error == CL_SUCCESS) std::ignore = relay.release();
  return error;
}

// A driver may complete a command together with all that is enqueued before it is first asked
// about, and the poller's query would come too late. In a stream of brief commands that matters
// little, and the query would cost a tenth of the time.
bool asks_early(const Queue& queue) {
  if (queue.early_query != Queue::EarlyQuery::outside_streams)
    return queue.early_query == Queue::EarlyQuery::always;
  return !queue.in_stream();
}

// This comes before the callback is added, since that brings a flush, and on rusticl a
// registration blocks while its command runs. It drops the lock meanwhile.
CommandRef arm_hint(Locked& state, Command& command) {
  if (command.ended() || command.hint != Command::Hint::none) return {};
  poller::this_thread().is_client = true;
  engine().watch(state, command, poller::Interest::record);
  command.hint = Command::Hint::armed;
  CommandRef held(state, command);
  state.unlock();
  const bool accepted = command.queue().request_hint(command.event);
  state.lock();
  if (!accepted) command.queue().awaits_hints = false;
  return held;
}

// Drops the lock. The caller holds the event, but only until its callback can run.
cl_int give_to_engine(Locked& state, Command& command, const Callback& callback) {
  cl_event event = command.event;
  Queue& queue = command.queue();
  if (!command.eager && queue.handle != nullptr && asks_early(queue)) {
    state.unlock();
    status_of(event);
    state.lock();
  }
  CommandRef hinted;
  if (queue.awaits_hints && !state->stopped) hinted = arm_hint(state, command);
  const cl_int result = engine().add_callback(state, command, callback);
  engine().alert_and_unlock(state);
  if (result != poller::Engine::kStopped) return result;
  return cl().clSetEventCallback(event, callback.trigger, callback.notify, callback.data);
}

}  // namespace

cl_int set_event_callback(cl_event event, cl_int trigger, poller::Notify notify, void* data) {
  const Callback callback{notify, data, trigger, true};
  const bool valid = notify != nullptr && trigger >= CL_COMPLETE && trigger <= CL_SUBMITTED;
  if (valid && observers().empty() && !setup().driver_delivers_callbacks) [[likely]] {
    prepare_engine();
    Locked state = lock();
    if (Command* known = tables(state).commands.find(event)) {
      return give_to_engine(state, *known, callback);
    }
  }
  cl_int error = CL_SUCCESS;
  const CommandRef command = hold(event, error);
  if (!command) return error;
  if (!valid) return CL_INVALID_VALUE;
  for (Observer* observer : observers()) {
    if (observer->takes_callback(*command, callback)) return CL_SUCCESS;
  }
  return register_callback(*command, callback);
}

cl_int register_callback(Command& command, const Callback& callback) {
  prepare_engine();
  if (callback.from_opencl && setup().driver_delivers_callbacks) {
    return leave_to_driver(command, callback);
  }
  Locked state = lock();
  return give_to_engine(state, command, callback);
}

void run_callback(Command& command, const Callback& callback, cl_int status) {
  if (observers().empty()) return callback.notify(command.event, status, callback.data);
  run_within(observers(), command, callback, status);
}

CommandRef create_user_event(cl_context context, bool for_program, cl_int& error) {
  std::unique_ptr<_cl_event, decltype(cl().clReleaseEvent)> made(
      cl().clCreateUserEvent(context, &error), cl().clReleaseEvent);
  if (made == nullptr) return {};
  Queue& queue = *driver_of(context).user_events;
  CommandRef event;
  Locked state = lock();
  event = make_command(state, made.get(), queue, queue.next_position());
  std::ignore = made.release();
  queue.blockers.add_user_event(event->position);
  if (observers().empty()) return event;
  Details& details =
      details_of(state, *event, CL_COMMAND_USER, Details::Known::since_enqueue, steady_now());
  details.program_references = for_program ? 1 : 0;
  state.unlock();
  for (Observer* observer : observers()) observer->user_event_created(*event);
  return event;
}

cl_int set_user_event(cl_event event, cl_int status) {
  // Its callback may drop the program's last reference before the driver has returned.
  cl_int error = CL_SUCCESS;
  const CommandRef command = hold(event, error);
  if (!command) return error;
  poller::this_thread().is_client = true;
  resume_if_exiting();
  const Instant began = observers().empty() ? kAtOnce : steady_now();
  for (Observer* observer : observers()) observer->setting_user_event(*command, status);
  const CriticalSection section;
  Locked state = lock();
  poller::Engine::begin_user_event_change(state, status);
  state.unlock();
  error = command->queue().driver.set_user_event(event, status);
  state.lock();
  poller::Engine::end_user_event_change(state, status);
  if (error != CL_SUCCESS) return error;
  if (Details* details = command->details()) details->status = status;
  command->queue().blockers.user_event_set(state, command->position, status < 0);
  state->ledger.hurry(*command);
  if (state->stopped && command->stage == Command::Stage::pending) state->resume();
  engine().alert_and_unlock(state);
  command->queue().driver.unblocked();
  for (Observer* observer : observers()) observer->user_event_set(*command, began);
  return error;
}

}  // namespace clpulse::core
