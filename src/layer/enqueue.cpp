#include "layer/enqueue.hpp"

#include <algorithm>

#include "layer/check.hpp"
#include "layer/failures.hpp"
#include "layer/flush.hpp"
#include "layer/placement.hpp"
#include "layer/profiling.hpp"
#include "layer/waits.hpp"

namespace clpulse::layer {
namespace {

// The driver thread must not be the one that blocks, so the caller waits here, as long as it would
// have in the driver.
void wait_outside_driver(const Queue& queue, const Operation& operation, const Submission& asked) {
  for (cl_event event : asked.waits()) {
    const RecordPtr record = Records::find(event);
    if (record != nullptr && !Records().gated(*record)) sleep_until_recorded_end(*record);
  }
  if (is_marker(operation.type) && asked.wait_count == 0) sleep_on_pending(queue, Gated::skip);
}

cl_int submit_launch_locked(const Queue& queue, const Operation& operation,
                            const Submission& submission, Submit submit) {
  if (operation.kernel == nullptr || !queue.quirks().kernels_need_lock) return submit(submission);
  struct LaunchLock : std::recursive_mutex {};
  const std::lock_guard<std::recursive_mutex> lock(per_process<LaunchLock>());
  return submit(submission);
}

// The driver fails a command only when a dependency fails later. So the command waits on a new user
// event, on a queue of its own where it can disturb nothing, and that event is failed at once.
cl_int submit_doomed(const Queue& queue, Submission submission, Submit submit) {
  auto* context =
      info_of<cl_context>(driver().clGetCommandQueueInfo, queue.handle, CL_QUEUE_CONTEXT);
  for (cl_event event : submission.waits()) {
    if (info_of<cl_context>(driver().clGetEventInfo, event, CL_EVENT_CONTEXT) != context) {
      return CL_INVALID_CONTEXT;
    }
  }
  cl_int error = CL_SUCCESS;
  submission.queue = driver().clCreateCommandQueue(context, queue.device.handle, 0, &error);
  if (error != CL_SUCCESS) return error;
  cl_event trap = driver().clCreateUserEvent(context, &error);
  if (error == CL_SUCCESS) {
    submission.wait_count = 1;
    submission.wait_list = &trap;
    error = submit(submission);
    driver().clSetUserEventStatus(trap, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    driver().clReleaseEvent(trap);
  }
  driver().clReleaseCommandQueue(submission.queue);
  return error;
}

// One enqueue, from the decisions before the driver's call to the bookkeeping after it.
class Enqueuing {
 public:
  Enqueuing(std::shared_ptr<Queue> queue, const Operation& operation, const Submission& asked)
      : queue_(std::move(queue)), operation_(operation), asked_(asked) {}
  Enqueuing(const Enqueuing&) = delete;
  Enqueuing& operator=(const Enqueuing&) = delete;
  ~Enqueuing() {
    if (event_ != nullptr) driver().clReleaseEvent(event_);
  }

  cl_int run(Submit submit) {
    poller::this_thread().is_client = true;
    if (settings().check) note_enqueue(*queue_);
    if (queue_->quirks().enqueue_blocks) wait_outside_driver(*queue_, operation_, asked_);
    if (queue_->quirks().works_in_batches && needs_own_batch()) flush_for_progress(queue_->handle);
    const Ticket began = asked_.blocking != CL_FALSE ? prepare_to_block() : Ticket{};
    cl_int error = submit_and_note(submit);
    if (error != CL_SUCCESS) return error;
    if (queue_->profiling && queue_->device.clockless) {
      flush_for_progress(queue_->handle);  // So that the host sees it start and end by itself.
    }
    if (asked_.blocking != CL_FALSE) {
      if (deferred_) error = finish_transfer(*queue_, event_);
      cover_transfer(*queue_, asked_.waits(), began, error == CL_SUCCESS);
    }
    if (error == CL_SUCCESS && asked_.event != nullptr) {
      *asked_.event = std::exchange(event_, nullptr);
    } else if (record_ != nullptr && asked_.event != nullptr) {
      Records::note_release(*record_);
    }
    return error;
  }

 private:
  // Within a batch, a marker or transfer can read complete ahead of earlier commands, and a gated
  // command keeps them from completing.
  bool needs_own_batch() const {
    return is_marker(operation_.type) || asked_.blocking != CL_FALSE ||
           (asked_.wait_count != 0 && FailureGuard::any_user_event_unset());
  }

  Ticket prepare_to_block() {
    note_blocking_call("a blocking transfer");
    flush_as_program(*queue_, false);
    if (settings().check)
      note_program_wait(queue_->in_order ? queue_.get() : nullptr, asked_.waits());
    if (asked_.wait_count != 0) flush_queues_of(asked_.waits());
    return engine().now();
  }

  cl_int submit_and_note(Submit submit) {
    FailureGuard guard(*queue_, asked_.waits());
    const bool doomed = guard.doomed() && operation_.has_event;
    prepare_record(doomed);
    const bool follows_work =
        queue_->profiling && !queue_->hides_profiling && !is_marker(operation_.type);
    deferred_ =
        asked_.blocking != CL_FALSE && (waits_by_event(*queue_) || guard.at_risk() || doomed);

    Submission submission = asked_;
    if (deferred_) submission.blocking = CL_FALSE;
    const bool wants_event = asked_.event != nullptr || deferred_ || guard.at_risk() ||
                             record_ != nullptr || follows_work;
    submission.event = operation_.has_event && wants_event ? &event_ : nullptr;
    // Others may enqueue while this call blocks, so its place is taken first.
    const bool blocks = submission.blocking != CL_FALSE;
    const Ticket early_order = blocks ? take_place(*queue_, nullptr) : Ticket{};
    if (blocks) queue_->flushed.store(early_order, std::memory_order_relaxed);
    const cl_int error = doomed ? submit_doomed(*queue_, submission, submit)
                                : submit_launch_locked(*queue_, operation_, submission, submit);
    if (error != CL_SUCCESS) {
      event_ = nullptr;
      return error;
    }

    const Ticket order = blocks ? early_order : take_place(*queue_, event_);
    if (blocks && event_ != nullptr) RecentCommands::note(event_, order);
    if (deferred_) queue_->flushed.store(order, std::memory_order_relaxed);
    try {
      if (event_ != nullptr && guard.at_risk()) guard.hold(event_);
      if (asked_.wait_count != 0) note_wait_list(queue_, order, asked_.waits());
      if (record_ != nullptr) publish_record(order);
      if (follows_work && !watched_) note_last_work(*queue_, event_);
    } catch (const std::bad_alloc&) {
      record_ = nullptr;  // The command is enqueued, and the program must be told so.
    }
    return CL_SUCCESS;
  }

  void prepare_record(bool doomed) {
    if (!operation_.has_event) return;
    watched_ = queue_->quirks().confined() ||
               (!operation_.internal &&
                (settings().records_all() || (queue_->profiling && queue_->device.clock_suspect)));
    const bool timed_marker = queue_->profiling && !queue_->hides_profiling &&
                              is_marker(operation_.type) && !operation_.internal &&
                              asked_.event != nullptr;
    if (!watched_ && !timed_marker && !doomed) return;
    record_ = std::make_shared<Record>();
    record_->queue = queue_;
    record_->type = operation_.type;
    record_->watched = watched_;
    record_->doomed = doomed;
    if (operation_.kernel != nullptr && settings().records_all()) {
      record_->kernel_name =
          text_of(driver().clGetKernelInfo, operation_.kernel, CL_KERNEL_FUNCTION_NAME);
    }
    record_->enqueued = poller::steady_now();
  }

  void publish_record(Ticket order) {
    driver().clRetainEvent(event_);
    record_->event = event_;
    record_->order = order;
    if (is_marker(record_->type) && (queue_->in_order || asked_.wait_count == 0)) {
      record_->work_ahead = retain_last_work(*queue_);
    }
    Records::publish(record_, asked_.waits(), asked_.event != nullptr && !operation_.internal);
  }

  const std::shared_ptr<Queue> queue_;
  const Operation& operation_;
  const Submission& asked_;
  cl_event event_ = nullptr;
  RecordPtr record_;
  bool watched_ = false;
  bool deferred_ = false;  // A blocking call that was submitted as a non-blocking one.
};

}  // namespace

cl_int enqueue_in_full(const Operation& operation, const Submission& asked, Submit submit) {
  std::shared_ptr<Queue> queue = queue_for(asked.queue);
  if (queue == nullptr) return submit(asked);
  if ((asked.wait_count == 0) != (asked.wait_list == nullptr) ||
      std::ranges::count(asked.waits(), nullptr) != 0) {
    // Some drivers crash on such a list, so it is refused here.
    return operation.has_event ? CL_INVALID_EVENT_WAIT_LIST : submit(asked);
  }
  return Enqueuing(std::move(queue), operation, asked).run(submit);
}

cl_event enqueue_own_marker(const Queue& queue) {
  cl_event marker = nullptr;
  const auto submit = [&](const Submission& submission, const Driver& table = driver()) {
    return queue.device.has_marker_lists
               ? table.clEnqueueMarkerWithWaitList(submission.queue, 0, nullptr, submission.event)
               : table.clEnqueueMarker(submission.queue, submission.event);
  };
  enqueue({.type = CL_COMMAND_MARKER, .internal = true}, {.queue = queue.handle, .event = &marker},
          submit);
  return marker;
}

}  // namespace clpulse::layer
