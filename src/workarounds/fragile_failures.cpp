// Fault::fragile_failures. On these drivers only a user event can fail a command.
//
// The driver frees a failing command's event while still using it, and leaves it in the lists of
// its other dependencies. So a command that could fail is kept until it has ended, and one that did
// until its dependencies have. No failure spreads while such a command is being enqueued.

#include <algorithm>
#include <list>
#include <shared_mutex>

#include "core/enqueue.hpp"
#include "core/model.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

using core::CommandRef;
using core::Queue;

// With no sign that its queue has drained, a failed event is held until this many more have failed.
constexpr std::size_t kMostFailedHeld = 1024;
constexpr std::size_t kFewOldest = 4;

bool has_failed(const CommandRef& command) { return core::status_of(command->event) < 0; }
bool has_ended(const CommandRef& command) { return core::status_of(command->event) <= CL_COMPLETE; }

// The program has released it, and no user event holds any of its commands.
bool is_abandoned(const Queue& queue) {
  const core::Locked state = core::lock();
  return queue.number != 0 && queue.program_references == 0 && !queue.blockers.any();
}

class FragileFailures final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(Queue& queue) override {
    queue.markers_wait_for_all = true;
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    // These drivers' blocking calls report no failure, and wait for the whole queue.
    request.submission.blocking = CL_FALSE;
    const bool at_risk = !core::setup().sees_every_call || request.blocked();
    std::shared_lock no_failures(failure_mutex_, std::defer_lock);
    if (at_risk) no_failures.lock();
    if (request.call.has_event && std::ranges::any_of(request.wait_list, has_failed)) {
      return enqueue_behind_failure(request);
    }
    request.keep_until_end |= at_risk;
    request.follow |= at_risk && !request.wait_list.empty();  // So that its wait list is known.
    return Workaround::enqueue(request);
  }

  cl_int set_user_event(cl_event event, cl_int status) override {
    if (status >= 0) return Workaround::set_user_event(event, status);
    const std::lock_guard alone(failure_mutex_);
    const cl_int error = Workaround::set_user_event(event, status);
    // Clover fails the event, and then reports that as the call's own failure.
    return error == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST ? CL_SUCCESS : error;
  }

  cl_int finish(Queue& queue) override {
    const core::Position newest = queue.newest;
    const cl_int error = Workaround::finish(queue);
    queue.finished_through.store(newest, std::memory_order_relaxed);
    release_safe_ones(queue);
    return error;
  }

  void released(Queue& queue) override {
    release_safe_ones(queue);
    Workaround::released(queue);
  }

  // A queue that was released while blocked gets no other call.
  void unblocked() override {
    Workaround::unblocked();
    if (!any_failed_.load(std::memory_order_relaxed)) return;
    const std::shared_lock no_failures(failure_mutex_);
    const auto all = failed_.lock();
    for (auto entry = all->begin(); entry != all->end();) {
      if (is_abandoned(*entry->first)) release_from(entry->second, *entry->first, SIZE_MAX);
      entry = entry->second.empty() ? all->erase(entry) : std::next(entry);
    }
  }

  void failed(core::Command& command) override {
    Workaround::failed(command);
    if (command.queue().handle == nullptr) return;
    try {
      Failed entry{core::share(command)};
      if (const core::Details* details = command.details()) {
        core::Locked state = core::lock();
        for (const CommandRef& listed : details->dependencies)
          entry.wait_list.emplace_back(state, *listed);
      }
      (*failed_.lock())[&command.queue()].push_back(std::move(entry));
      any_failed_ = true;
      release_safe_ones(command.queue(), kFewOldest);
    } catch (const std::bad_alloc&) {
      core::share(command).give_away();  // A leak is the safe way out.
    }
  }

 private:
  struct Failed {
    CommandRef command;
    std::vector<CommandRef> wait_list;
  };

  // The driver fails a command only when a dependency fails later. So the command waits on a new
  // user event, on a queue of its own where it can disturb nothing, and that event is failed at
  // once.
  cl_int enqueue_behind_failure(core::Enqueue& request) {
    const cl_icd_dispatch& cl = core::cl();
    Queue& queue = request.queue;
    auto* context = info_of<cl_context>(cl.clGetCommandQueueInfo, queue.handle, CL_QUEUE_CONTEXT);
    for (cl_event event : request.submission.waits()) {
      if (info_of<cl_context>(cl.clGetEventInfo, event, CL_EVENT_CONTEXT) != context) {
        return CL_INVALID_CONTEXT;
      }
    }
    cl_int error = CL_SUCCESS;
    cl_command_queue aside =
        cl.clCreateCommandQueue(context, queue.device.load()->handle,
                                info_of<cl_command_queue_properties>(
                                    cl.clGetCommandQueueInfo, queue.handle, CL_QUEUE_PROPERTIES),
                                &error);
    if (error != CL_SUCCESS) return error;
    if (cl_event failing = cl.clCreateUserEvent(context, &error)) {
      request.submission = {aside, CL_FALSE, 1, &failing};
      request.placement = core::Placement::out_of_turn;
      request.keep_until_end = true;
      error = Workaround::enqueue(request);
      cl.clSetUserEventStatus(failing, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
      cl.clReleaseEvent(failing);
      const core::Locked state = core::lock();
      queue.keeps_handle = true;  // The event names it, as if the driver had seen to that.
    }
    cl.clReleaseCommandQueue(aside);
    return error;
  }

  // Looks at the oldest `most`. What came before them in their queue has no event that we could
  // ask.
  void release_safe_ones(Queue& queue, std::size_t most = SIZE_MAX) {
    if (!any_failed_.load(std::memory_order_relaxed)) return;
    const core::CriticalSection section;
    const std::shared_lock no_failures(failure_mutex_);
    const auto all = failed_.lock();
    const auto found = all->find(&queue);
    if (found == all->end()) return;
    release_from(found->second, queue, most);
    if (found->second.empty()) all->erase(found);
  }

  // The queue may go with the last of them.
  static void release_from(std::list<Failed>& held, const Queue& queue, std::size_t most) {
    const core::Position finished =
        is_abandoned(queue) ? core::Position::last : queue.finished_through.load();
    for (auto entry = held.begin(); entry != held.end() && most != 0; --most) {
      const bool drained = entry->command->position <= finished || held.size() > kMostFailedHeld;
      entry = drained && std::ranges::all_of(entry->wait_list, has_ended) ? held.erase(entry)
                                                                          : std::next(entry);
    }
  }

  std::shared_mutex failure_mutex_;
  Guarded<std::map<const Queue*, std::list<Failed>>> failed_;
  std::atomic<bool> any_failed_ = false;
};

}  // namespace

DriverPtr with_fragile_failures(DriverPtr next) {
  return std::make_unique<FragileFailures>(std::move(next));
}

}  // namespace clpulse::workarounds
