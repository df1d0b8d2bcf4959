// Records each clEnqueue call. It asks for an event where the program did not.

#include "common/names.hpp"
#include "layer/enqueue.hpp"
#include "layer/plain_queue.hpp"
#include "layer/reports/catalog.hpp"
#include "layer/reports/reporter.hpp"
#include "layer/reports/transfers.hpp"

namespace clpulse::layer::reports {
namespace {

report::Sizes sizes_of(cl_uint dimensions, const std::size_t* given) {
  if (given == nullptr || dimensions == 0 || dimensions > std::tuple_size_v<report::Sizes>)
    return {};
  return {given[0], dimensions > 1 ? given[1] : 0, dimensions > 2 ? given[2] : 0};
}

// One call, from before the rest of the layer sees it to its record.
class RecordedCall {
 public:
  RecordedCall(cl_command_type type, const Submission& asked) : asked_(asked) {
    posted_.kind = command_name(type);
    posted_.is_marker = is_marker(type);
    if (const PlainQueue* plain = plain_queue(asked.queue)) {
      describe(*plain->queue);
    } else if (const std::shared_ptr<Queue> queue = known_queue(asked.queue)) {
      describe(*queue);
    }
  }

  void set_launch(cl_kernel kernel, cl_uint dimensions, const std::size_t* global,
                  const std::size_t* local) {
    is_launch_ = true;
    kernel_ = kernel;
    posted_.global = sizes_of(dimensions, global);
    local_ = sizes_of(dimensions, local);
    if (kernel != nullptr) posted_.launch = repeated_launch(kernel, posted_.device, local_);
  }

  /// True if the driver accepted the command.
  bool run(const auto& submit) {
    // Reading the clock is a good part of the cost, and a summary of repeats can do without.
    const bool stamped = posted_.launch == nullptr || settings().reports.shows_times();
    Submission submission = asked_;
    submission.event = &event_;
    if (stamped) posted_.called = now();
    error_ = submit(submission);
    if (stamped) posted_.returned = now();
    return accepted();
  }

  /// Returns the call's result, which no failure of ours changes.
  cl_int record(Transfer transfer) noexcept {
    posted_.phase = transfer.phase;
    posted_.bytes = transfer.bytes;
    posted_.status = accepted() ? CL_QUEUED : error_;
    try {
      if (accepted()) hold_event();
      if (posted_.device == nullptr && error_ != CL_INVALID_COMMAND_QUEUE) {
        if (const std::shared_ptr<Queue> unknown = queue_for(asked_.queue)) describe(*unknown);
      }
      if (is_launch_ && posted_.launch == nullptr) describe_new_launch();
      if (accepted() && tracing()) add_to_timeline();
      post(std::move(posted_));
    } catch (const std::bad_alloc&) {
      warn_of_lost_record();
    }
    // Only now, because the program may have passed the same variable as its wait list.
    if (accepted() && asked_.event != nullptr) *asked_.event = event_;
    return error_;
  }

 private:
  bool accepted() const { return error_ == CL_SUCCESS; }

  // A reference that the program did not ask for must not count as the program's.
  void hold_event() {
    RecordPtr record = Records::any() ? Records::find(event_) : nullptr;
    const bool recorded = record != nullptr;
    if (recorded && asked_.event == nullptr) inner.clReleaseEvent(event_);
    if (recorded && record->watched) {
      if (posted_.returned == 0) {
        posted_.called = record->enqueued.time_since_epoch().count();
        posted_.returned = now();
      }
      posted_.held.make_extras().record = std::move(record);
    } else {
      if (recorded || asked_.event != nullptr) driver().clRetainEvent(event_);
      posted_.held.event.reset(event_);
    }
  }

  void describe(const Queue& queue) {
    label(queue.device);
    posted_.device = &queue.device;
    posted_.queue = queue.number;
    posted_.in_order = queue.in_order && queue.seen_created() && !queue.quirks().overtakes_gates;
  }

  void describe_new_launch() {
    posted_.launch = identify_launch(error_ != CL_INVALID_KERNEL ? kernel_ : nullptr, local_);
    posted_.first_launch = accepted() && note_launch(kernel_, posted_.device, posted_.launch);
    if (!posted_.first_launch || asked_.wait_count == 0) return;
    const std::shared_ptr<Queue> queue = known_queue(asked_.queue);
    posted_.has_wait_list = true;
    posted_.gated = queue != nullptr && queue->has_gate;
  }

  void add_to_timeline() {
    if (asked_.event != nullptr || asked_.wait_count != 0) {
      posted_.held.make_extras().arrows =
          arrows_for(asked_.event != nullptr ? event_ : nullptr, asked_.waits());
    }
    if (asked_.blocking != CL_FALSE) {
      post_span(report::Activity::wait, "blocking transfer", posted_.called);
    }
  }

  const Submission& asked_;
  Posted posted_;
  bool is_launch_ = false;
  cl_kernel kernel_ = nullptr;
  report::Sizes local_{};
  cl_event event_ = nullptr;
  cl_int error_ = CL_SUCCESS;
};

struct RecordingHook {
  static const Driver& next() { return inner; }

  template <auto Slot, cl_command_type Type, typename Arguments>
  static cl_int enqueue(const Arguments& arguments, const Submission& asked, const auto& submit) {
    RecordedCall call(Type, asked);
    if constexpr (Type == CL_COMMAND_NDRANGE_KERNEL) {
      call.set_launch(kernel_of<Type>(arguments), std::get<2>(arguments), std::get<4>(arguments),
                      std::get<5>(arguments));
    } else if constexpr (Type == CL_COMMAND_TASK) {
      constexpr std::size_t kOne = 1;
      call.set_launch(kernel_of<Type>(arguments), 1, &kOne, &kOne);
    }
    const bool accepted = call.run(submit);
    return call.record(transfer_of<Type>(arguments, accepted));
  }
};

// The three calls from OpenCL 1.0. Two have no event, so they are made by their newer name.

cl_int record_marker(cl_command_queue queue, cl_event* event) {
  const Submission asked{.queue = queue, .event = event};
  const auto submit = [&](const Submission& submission) {
    return inner.clEnqueueMarker(queue, event != nullptr ? submission.event : nullptr);
  };
  RecordedCall call(CL_COMMAND_MARKER, asked);
  call.run(submit);
  return call.record({});
}

cl_int record_barrier(cl_command_queue queue) {
  return has_listed_barrier(queue) ? enqueue_listed_barrier<RecordingHook>(queue, 0, nullptr)
                                   : inner.clEnqueueBarrier(queue);
}

cl_int record_wait_for_events(cl_command_queue queue, cl_uint count, const cl_event* events) {
  return has_listed_barrier(queue, count, events)
             ? enqueue_listed_barrier<RecordingHook>(queue, count, events)
             : inner.clEnqueueWaitForEvents(queue, count, events);
}

}  // namespace

void hook_commands(Driver& table) {
  hook_enqueue_calls<RecordingHook>(table);
  table.clEnqueueMarker = boundary<record_marker>;
  table.clEnqueueBarrier = boundary<record_barrier>;
  table.clEnqueueWaitForEvents = boundary<record_wait_for_events>;
}

}  // namespace clpulse::layer::reports
