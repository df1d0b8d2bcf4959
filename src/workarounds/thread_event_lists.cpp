// Fault::state_per_thread. Each thread has a list of its pending events on each queue, and only
// that thread can move the pointer to the list's head. If another thread completes the head, the
// pointer stays there for good, so that event must live as long as the queue. No later one can be
// the head.
//
// An event completes inside whichever call finds it ended. To learn whose call that was, each call
// ends by asking about the heads itself.

#include <deque>
#include <map>

#include "common/info.hpp"
#include "core/enqueue.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::workarounds {
namespace {

// Thread safety: inside the driver's calls, which are serialized.
class EventLists {
 public:
  /// Without memory the event is never released, which is safe.
  void add(cl_command_queue queue, cl_event event) noexcept try {
    const auto known = lists_.find({queue, os::thread_number()});
    if (known != lists_.end() && known->second.stuck) return;
    unwrapped().clRetainEvent(event);
    List& list = lists_[{queue, os::thread_number()}];
    list.owner = os::thread_number();
    list.events.push_back(event);
    if (!list.linked()) moving_.push_back(list);
  } catch (const std::bad_alloc&) {
    return;
  }

  void review() {
    for (List* next = moving_.front(); next != nullptr;) {
      List& list = *std::exchange(next, moving_.after(*next));
      while (!list.stuck && !list.events.empty() && has_ended(list.events.front())) {
        list.stuck = list.owner != os::thread_number();
        if (list.stuck) break;
        unwrapped().clReleaseEvent(list.events.front());
        list.events.pop_front();
      }
      for (; list.stuck && list.events.size() > 1; list.events.pop_back())
        unwrapped().clReleaseEvent(list.events.back());
      if (list.stuck || list.events.empty()) list.unlink();
    }
  }

  void forget(cl_command_queue queue) {
    auto entry = lists_.lower_bound({queue, 0});
    for (; entry != lists_.end() && entry->first.first == queue; entry = lists_.erase(entry)) {
      entry->second.unlink();
      for (cl_event event : entry->second.events) unwrapped().clReleaseEvent(event);
    }
  }

 private:
  struct List : Link {
    std::uint64_t owner = 0;
    std::deque<cl_event> events;  ///< The head first.
    bool stuck = false;
  };

  static bool has_ended(cl_event event) {
    return info_of<cl_int>(unwrapped().clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS) <=
           CL_COMPLETE;
  }

  std::map<std::pair<cl_command_queue, std::uint64_t>, List> lists_;
  clpulse::List<List> moving_;  // Those with a pending head.
};

class ThreadEventLists final : public core::Workaround {
 public:
  using Workaround::Workaround;

  cl_int enqueue(core::Enqueue& request) override {
    // A deferred command is in a list only during the call that runs it.
    if (!is_device_work(request.call.type) || request.placement == core::Placement::out_of_turn)
      return Workaround::enqueue(request);
    const Submit submit = request.submit;
    const auto submit_and_list = [&](const Submission& submission) {
      const cl_int error = submit(submission);
      if (error == CL_SUCCESS && submission.event != nullptr)
        os::per_process<EventLists>().add(submission.queue, *submission.event);
      return error;
    };
    request.submit = submit_and_list;
    return Workaround::enqueue(request);
  }

  cl_int release_last(cl_command_queue handle) override {
    cl_int error = CL_SUCCESS;
    run_wrapped(handle, [&] {
      error = unwrapped().clReleaseCommandQueue(handle);
      os::per_process<EventLists>().forget(handle);
    });
    return error;
  }
};

}  // namespace

DriverPtr with_thread_event_lists(DriverPtr next, cl_context context) {
  os::per_process<EventLists>();
  // Inside the serialization, so that no other call begins before the review.
  add_call_wrapper(context, [](FunctionRef<void()> call) {
    call();
    os::per_process<EventLists>().review();
  });
  return std::make_unique<ThreadEventLists>(std::move(next));
}

}  // namespace clpulse::workarounds
