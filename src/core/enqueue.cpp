#include "core/enqueue.hpp"

#include <algorithm>

#include "core/lifecycle.hpp"
#include "core/model.hpp"
#include "core/plain_enqueue.hpp"
#include "core/series.hpp"
#include "core/waits.hpp"

namespace clpulse::core {
namespace {

using Trust = DeviceClock::Trust;

cl_int tell_if_rejected(Queue* queue, const EnqueueCall& call, cl_int error) {
  if (error == CL_SUCCESS) return error;
  for (Observer* observer : observers()) observer->rejected(queue, call, error);
  return error;
}

}  // namespace

bool Enqueue::blocked() const {
  if (wait_list.empty() && !queue.blockers.any()) return false;
  const Locked state = lock();
  return queue.blockers.would_block(call.type, wait_list);
}

void Enqueue::lock_queue() {
  if (queue.enqueue_lock.lock_or_give_up(section_.emplace().thread()))
    lock_.reset(&queue.enqueue_lock);
}

void Enqueue::unlock_queue() {
  lock_.reset();
  section_.reset();
}

cl_int Enqueue::hold_wait_list() {
  const Submission& asked = call.asked;
  // Some drivers crash on a bad list, so it is refused here.
  if ((asked.wait_count == 0) != (asked.wait_list == nullptr)) return CL_INVALID_EVENT_WAIT_LIST;
  wait_list.reserve(asked.wait_count);
  Locked state = lock();
  for (cl_event event : asked.waits()) {
    cl_int error = CL_SUCCESS;
    if (!wait_list.emplace_back(hold(state, event, error))) return CL_INVALID_EVENT_WAIT_LIST;
    Queue& other = wait_list.back()->queue();
    if (&other == &queue || !other.usable()) continue;
    if (queue.number != 0) {
      queue.upstream.insert(other.handle);
      queue.has_upstream = true;
    } else if (!wait_list.back()->ended()) {
      flush(state, other, true);  // This queue's record may be gone before its flush comes.
    }
  }
  return CL_SUCCESS;
}

cl_int Enqueue::run() {
  const Submission& asked = call.asked;
  cl_int error =
      asked.wait_count != 0 || asked.wait_list != nullptr ? hold_wait_list() : CL_SUCCESS;
  if (error == CL_SUCCESS) error = run_observed();
  if (error != CL_SUCCESS && !command && origin_ != Origin::internal) {
    tell_if_rejected(&queue, call, error);
  }
  // Only now, because the program may have passed the same variable as its wait list.
  if (error == CL_SUCCESS && asked.event != nullptr) {
    *asked.event = command ? command.give_away()->event : event_;
  } else if (event_ != nullptr) {
    cl().clReleaseEvent(event_);
  } else if (command && asked.event != nullptr) {
    release_event(command.give_away()->event);
  }
  return error;
}

cl_int Enqueue::run_observed() {
  const auto told = origin_ != Origin::internal ? observers() : observers().first(0);
  for (Observer* observer : told) observer->enqueuing(*this);
  const cl_int error = call.asked.blocking != CL_FALSE ? run_blocking() : pass_down();
  for (Observer* observer : told) observer->enqueue_returned(*this, error);
  return error;
}

cl_int Enqueue::pass_down() {
  lock_queue();
  const cl_int error = queue.driver.enqueue(*this);
  unlock_queue();
  if (error != CL_SUCCESS) return error;
  if (call.asked.event != nullptr && queue.flush_next_event.load(std::memory_order_relaxed) &&
      queue.flush_next_event.exchange(false)) {
    Locked state = lock();
    flush_for_polls(state, queue);
  } else if (queue.profiling && queue.device.load()->clock.trust() == Trust::absent) {
    Locked state = lock();
    flush(state, queue, true);  // So that the host sees it start and end by itself.
  }
  return error;
}

cl_int Enqueue::run_blocking() {
  flush_as_program(queue, false);
  const ProgramWait wait("blocking transfer", queue.ordered ? &queue : nullptr, wait_list);
  cl_int error = pass_down();
  if (error != CL_SUCCESS) return error;
  flush_as_program(queue, false);
  if (submission.blocking == CL_FALSE && !runs_in_call) {
    error = command ? queue.driver.wait({&command, 1}, &command->event)
                    : cl().clWaitForEvents(1, &event_);
  }
  // A driver may copy a write's data aside, and return before the commands ahead have run.
  const bool may_be_pending = submission.blocking != CL_FALSE && is_write(call.type);
  if (queue.ordered && error == CL_SUCCESS) {
    wait.drain_queue({.track = &queue, .through = position_, .only_ended = may_be_pending});
  }
  wait.drain_commands(error == CL_SUCCESS && !may_be_pending);
  return error;
}

cl_int Enqueue::submit_and_record() {
  const bool marker = is_marker(call.type);
  const bool blocks = submission.blocking != CL_FALSE || runs_in_call;
  const bool profiling = queue.profiling.load(std::memory_order_relaxed);
  follow = follow || (origin_ != Origin::internal &&
                      (!observers().empty() ||
                       (profiling && queue.device.load()->clock.trust() != Trust::trusted)));
  // A marker cannot end before the work ahead of it, so that is kept as evidence.
  const bool timed = profiling && !queue.hides_profiling && queue.number != 0;
  const bool wanted = wants_event();
  const bool needs_event = wanted || needs_record || follow || keep_until_end ||
                           (timed && !marker) || (!blocks && call.asked.blocking != CL_FALSE);
  const bool detailed = follow || (timed && (wanted || !marker));
  submission.event = call.has_event && needs_event ? &event_ : nullptr;

  const bool locked = lock_ != nullptr;
  position_ = locked ? queue.next_position() : queue.next_position_unlocked();
  if (blocks) unlock_queue();
  const Instant called = detailed ? steady_now() : kAtOnce;
  const cl_int error = submit(submission);
  if (error != CL_SUCCESS) {
    event_ = nullptr;
    return error;
  }
  if (placement == Placement::exact && (!locked || queue.newest.load() != position_)) {
    placement = Placement::overlapped;
  }
  if (event_ == nullptr && wait_list.empty() && !(marker && queue.blockers.any())) return error;
  try {
    record(called, detailed);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // The command is enqueued, and the program must be told so.
  }
  return error;
}

void Enqueue::record(Instant called, bool detailed) {
  if (follow || keep_until_end) prepare_engine();
  const Instant returned = detailed ? steady_now() : kAtOnce;
  CommandRef replaced_work;
  Locked state = lock();
  if (submission.blocking == CL_FALSE && !runs_in_call && submission.queue == queue.handle &&
      (!wait_list.empty() || queue.blockers.any())) {
    queue.blockers.add_command(position_, call.type, wait_list);
  }
  if (event_ == nullptr) return;
  command = make_command(state, event_, queue, position_);
  event_ = nullptr;
  command->placement = placement;
  command->keep_until_end = keep_until_end;
  if (queue.profiling && !queue.hides_profiling && queue.program_references != 0 &&
      !is_marker(call.type) && !follow) {
    replaced_work = CommandRef(state, *command);
    std::swap(replaced_work, queue.last_work);
  }
  if (!detailed) return;

  Details& details = details_of(state, *command, call.type, Details::Known::since_enqueue, called);
  details.returned = returned;
  if (runs_in_call) details.ran = {called, returned};
  details.retyped = retyped;
  details.is_stamp = origin_ == Origin::library;
  details.program_references = call.asked.event != nullptr ? 1 : 0;
  if (is_marker(call.type) && queue.last_work && (queue.ordered || wait_list.empty())) {
    details.work_ahead = CommandRef(state, *queue.last_work);
  }
  if (!follow) return;
  if (origin_ != Origin::internal && !observers().empty()) {
    state.unlock();
    for (Observer* observer : observers()) observer->enqueued(*command, *this);
    state.lock();
    details.announced = true;
  }
  details.dependencies.reserve(wait_list.size());
  for (const CommandRef& listed : wait_list) details.dependencies.emplace_back(state, *listed);
  const bool prompt = queue.profiling && (queue.device.load()->clock.trust() != Trust::trusted ||
                                          may_end_when_looked_at(call.type));
  core::follow(state, *command, prompt ? poller::Interest::timing : poller::Interest::record);
  if (origin_ == Origin::program) begin_series(state, *this);
  engine().alert_and_unlock(state);
}

void record_plain(Queue& queue, cl_event event, Position position) noexcept try {
  Locked state = lock();
  make_command(state, event, queue, position).give_away();
} catch (const std::bad_alloc&) {
  return;
}

cl_int Driver::enqueue(Enqueue& request) { return request.submit_and_record(); }

cl_int enqueue(const EnqueueCall& call) {
  // While a call blocks, a callback may release the queue.
  Queue* queue = call.asked.blocking == CL_FALSE ? program_queue(call.asked.queue) : nullptr;
  const QueueRef held = queue == nullptr ? hold_queue(call.asked.queue) : QueueRef();
  if (held) queue = held.get();
  if (queue == nullptr) return tell_if_rejected(nullptr, call, call.submit(call.asked));
  return Enqueue(call, *queue, Origin::program).run();
}

cl_int enqueue_on(Queue& queue, Origin origin, const EnqueueCall& call, CommandRef& made) {
  Enqueue request(call, queue, origin);
  const cl_int error = request.run();
  made = std::move(request.command);
  return error;
}

cl_int enqueue_marker(Queue& queue, Origin origin, cl_event* event, CommandRef& made) {
  const auto submit = [&](const Submission& submission) {
    return queue.device.load()->has_marker_lists
               ? cl().clEnqueueMarkerWithWaitList(submission.queue, submission.wait_count,
                                                  submission.wait_list, submission.event)
               : cl().clEnqueueMarker(submission.queue, submission.event);
  };
  return enqueue_on(
      queue, origin,
      {CL_COMMAND_MARKER, {.queue = queue.handle, .event = event}, submit, kNoOperands}, made);
}

cl_int enqueue_barrier(Queue& queue, Origin origin, std::span<const cl_event> wait_list,
                       CommandRef& made) {
  const bool has_event = queue.device.load()->has_marker_lists;
  const auto submit = [&](const Submission& given) {
    if (has_event) {  // The same command by a newer name. POCL lacks clEnqueueWaitForEvents.
      return cl().clEnqueueBarrierWithWaitList(given.queue, given.wait_count, given.wait_list,
                                               given.event);
    }
    return given.wait_count == 0
               ? cl().clEnqueueBarrier(given.queue)
               : cl().clEnqueueWaitForEvents(given.queue, given.wait_count, given.wait_list);
  };
  const Submission asked{.queue = queue.handle,
                         .wait_count = static_cast<cl_uint>(wait_list.size()),
                         .wait_list = wait_list.data()};
  const cl_int error = enqueue_on(
      queue, origin, {CL_COMMAND_BARRIER, asked, submit, kNoOperands, nullptr, has_event}, made);
  const bool needs_marker = error == CL_SUCCESS && !has_event && origin != Origin::program;
  return needs_marker ? enqueue_marker(queue, origin, nullptr, made) : error;
}

cl_int enqueue_fill(Queue& queue, Origin origin, std::span<const cl_event> wait_list, cl_mem buffer,
                    CommandRef& made) {
  const auto submit = [&](const Submission& given) {
    static constexpr cl_uint kZero = 0;
    const cl_int error =
        cl().clEnqueueFillBuffer(given.queue, buffer, &kZero, sizeof kZero, 0, sizeof kZero,
                                 given.wait_count, given.wait_list, given.event);
    if (error != CL_INVALID_OPERATION) return error;
    // A queue of a copy engine takes only transfers.
    return cl().clEnqueueWriteBuffer(given.queue, buffer, CL_FALSE, 0, sizeof kZero, &kZero,
                                     given.wait_count, given.wait_list, given.event);
  };
  const auto describe = [&] {
    return operands::fill_buffer(buffer, nullptr, 0, 0, sizeof(cl_uint));
  };
  const Submission asked{queue.handle, CL_FALSE, static_cast<cl_uint>(wait_list.size()),
                         wait_list.data()};
  return enqueue_on(queue, origin, {CL_COMMAND_FILL_BUFFER, asked, submit, describe}, made);
}

}  // namespace clpulse::core
