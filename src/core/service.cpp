#include "core/service.hpp"

#include "core/boundary.hpp"
#include "core/callbacks.hpp"
#include "core/enqueue.hpp"
#include "core/lifecycle.hpp"
#include "core/model.hpp"
#include "core/times.hpp"

namespace clpulse::core {
namespace serving {
namespace {

Queue& queue_of(clpulse_queue_record* record) { return *reinterpret_cast<Queue*>(record); }

// After a fork the library still has the parent's records, which the child's model does not know.
bool is_parents(const Queue& queue) { return queue.made_after_forks != os::forks; }

template <auto Function, typename... Args>
cl_int on_command(clpulse_command_record* record, Args... args) try {
  Command& command = *reinterpret_cast<Command*>(record);
  return is_parents(command.queue()) ? CL_INVALID_EVENT : Function(command, args...);
} catch (const std::bad_alloc&) {
  return CL_OUT_OF_HOST_MEMORY;
}

cl_int give(CommandRef command, cl_int error, clpulse_held* held) {
  if (!command) return error != CL_SUCCESS ? error : CL_OUT_OF_HOST_MEMORY;
  for (Observer* observer : observers()) observer->held_by_library(*command);
  *held = {nullptr, command->event, static_cast<std::uint64_t>(command->position)};
  held->record = reinterpret_cast<clpulse_command_record*>(command.give_away());
  return CL_SUCCESS;
}

cl_int hold_queue(cl_command_queue handle, clpulse_queue_record** queue) {
  *queue = reinterpret_cast<clpulse_queue_record*>(core::hold_queue(handle).give_away());
  return *queue != nullptr ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
}

void drop_queue(clpulse_queue_record* queue) {
  if (!is_parents(queue_of(queue))) QueueRef::take_over(&queue_of(queue));
}

cl_int drop(Command& command) {
  CommandRef::take_over(&command);
  return CL_SUCCESS;
}

cl_int flush(Command& command) {
  resume_if_exiting();
  return flush_as_program(command.queue(), true);
}

Details& details_since(Locked& state, Command& command, Details::Known known) {
  if (Details* details = command.details()) return *details;
  state.unlock();
  const auto type =
      info_of<cl_command_type>(cl().clGetEventInfo, command.event, CL_EVENT_COMMAND_TYPE);
  state.lock();
  return details_of(state, command, type, known, steady_now());
}

cl_int follow(Command& command, void (*listener)(void*, cl_int), void* data) {
  prepare_engine();
  Locked state = lock();
  Details& details = details_since(state, command, Details::Known::since_adoption);
  if (listener != nullptr) details.listeners.reserve(details.listeners.size() + 1);
  details.wants_times = true;
  core::follow(state, command, poller::Interest::progress);
  const cl_int status = details.status;
  if (listener != nullptr && !details.ended()) {
    details.listeners.push_back({listener, data});
    ++tables(state).listeners;
  }
  engine().alert_and_unlock(state);
  if (listener == nullptr || status > CL_COMPLETE) return CL_SUCCESS;
  reveal_end(command);
  listener(data, status);
  return CL_SUCCESS;
}

cl_int adopt(cl_event event, clpulse_held* held) {
  cl_int error = CL_SUCCESS;
  CommandRef command = hold(event, error);
  // A user event may never be set, and is followed only once someone waits for it.
  if (!command || command->queue().device == nullptr) return give(std::move(command), error, held);
  Queue& queue = command->queue();
  if (status_of(event) <= CL_COMPLETE) {
    Locked state = lock();
    details_since(state, *command, Details::Known::after_its_end);
  } else {
    // The poller's flush comes later and serves many commands, which may then all end at once.
    const bool has_clock =
        queue.profiling && queue.device.load()->clock.trust() == DeviceClock::Trust::trusted;
    if (!has_clock) flush(*command);
    follow(*command, nullptr, nullptr);
  }
  return give(std::move(command), error, held);
}

cl_int enqueue(clpulse_queue_record* record, cl_command_type type, cl_event after, cl_mem buffer,
               clpulse_held* held) {
  Queue& queue = queue_of(record);
  if (is_parents(queue)) return CL_INVALID_COMMAND_QUEUE;
  const auto wait_list = after != nullptr ? std::span(&after, 1) : std::span<cl_event>();
  CommandRef made;
  const cl_int error =
      type == CL_COMMAND_MARKER    ? enqueue_marker(queue, Origin::library, nullptr, made)
      : type == CL_COMMAND_BARRIER ? enqueue_barrier(queue, Origin::library, wait_list, made)
                                   : enqueue_fill(queue, Origin::library, wait_list, buffer, made);
  return give(std::move(made), error, held);
}

cl_int create_user_event(cl_context context, clpulse_held* held) {
  cl_int error = CL_SUCCESS;
  CommandRef event = core::create_user_event(context, false, error);
  return give(std::move(event), error, held);
}

cl_int wait(Command& command, cl_bool ended) {
  if (ended == CL_FALSE) {
    resume_if_exiting();
    const CommandRef held = share(command);
    const cl_int error = command.queue().driver.wait({&held, 1}, &command.event);
    reveal_end(command);
    return error;
  }
  reveal_end(command);
  const cl_int error = cl().clWaitForEvents(1, &command.event);
  const Locked state = lock();
  if (error == CL_SUCCESS) command.keep_until_end = false;
  return error;
}

cl_int call_back(Command& command, poller::Notify notify, void* data) {
  return register_callback(command, {notify, data});
}

cl_int times(Command& command, clpulse_times* result) {
  const Timestamps found = times_of(command);
  const Locked state = lock();
  const Details* details = command.details();
  const Instant seen = details != nullptr ? details->seen : kAtOnce;
  *result = {found.queued,
             found.submitted,
             found.started,
             found.ended,
             static_cast<std::int32_t>(found.source),
             seen.time_since_epoch().count()};
  return CL_SUCCESS;
}

cl_int drain(Command& command, std::uint32_t began, cl_bool and_earlier) {
  Locked state = lock();
  engine().drain(state, {.began = poller::Registration{began},
                         .track = &command.queue(),
                         .through = and_earlier != CL_FALSE ? command.position : Position::none,
                         .watch = &command,
                         .and_ended = and_earlier != CL_FALSE});
  return CL_SUCCESS;
}

}  // namespace
}  // namespace serving

const clpulse_service& service() {
  using namespace serving;
  static constexpr clpulse_service kTable{
      .size = sizeof(clpulse_service),
      .hold_queue = boundary<serving::hold_queue>,
      .drop_queue = drop_queue,
      .adopt = boundary<serving::adopt>,
      .enqueue = boundary<serving::enqueue>,
      .create_user_event = boundary<serving::create_user_event>,
      .set_user_event = boundary<set_user_event>,
      .drop = on_command<serving::drop>,
      .flush = on_command<serving::flush>,
      .wait = on_command<serving::wait>,
      .follow = on_command<serving::follow>,
      .call_back = on_command<call_back>,
      .times = on_command<serving::times>,
      .now = [] { return static_cast<std::uint32_t>(engine().now()); },
      .drain = on_command<serving::drain>};
  return kTable;
}

}  // namespace clpulse::core
