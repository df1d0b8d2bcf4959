#include "simulate/lazy_events.hpp"

#include <utility>

namespace clpulse::simulate::lazy {

Call::Call() : model_(everlasting<Model>()) { model_.mutex.lock(); }

Call::~Call() {
  model_.mutex.unlock();
  for (cl_event event : to_release_) model_.real.clReleaseEvent(event);
}

void Call::outside(FunctionRef<void()> work) {
  model_.mutex.unlock();
  work();
  model_.mutex.lock();
}

void Call::hazard(const char* what) const {
  if (model_.is_beignet) abort_on_hazard("Beignet", what);
}

EventPtr Call::event(cl_event handle) const {
  const auto found = model_.events.find(handle);
  return found != model_.events.end() ? found->second : nullptr;
}

std::shared_ptr<Queue> Call::queue(cl_command_queue handle) const {
  const auto found = model_.queues.find(handle);
  return found != model_.queues.end() ? found->second : nullptr;
}

EventPtr Call::adopt(cl_event handle, const std::shared_ptr<Queue>& queue, bool asked_for) {
  auto event = std::make_shared<Event>();
  event->handle = handle;
  event->queue = queue;
  event->asked_for = asked_for;
  event->references = asked_for ? 1 : 0;
  return model_.events[handle] = event;
}

void Call::add_to_own_list(const EventPtr& event) {
  event->owner = os::thread_number();
  ThreadList& list = event->queue->lists[event->owner];
  event->place = list.pending.insert(list.pending.end(), event);
}

void Call::take_out_of_list(Event& event) const {
  ThreadList& list = event.queue->lists[event.owner];
  const bool was_oldest = list.pending.front().get() == &event;
  list.pending.erase(*std::exchange(event.place, std::nullopt));
  if (!model_.is_beignet || event.owner == os::thread_number()) return;
  if (list.walks != 0) hazard("two threads change one list of events at once");
  if (!was_oldest || list.stale_head != nullptr) return;
  list.stale_head = &event;
  for (const EventPtr& later : std::exchange(list.pending, {})) later->place.reset();
}

void Call::advance(const EventPtr& event) {
  if (event->status <= CL_COMPLETE || !event->unset_user_events.empty()) return;
  const cl_int status = real_status(model_.real, event->handle);
  if (status > CL_COMPLETE) return;
  event->status = status;
  if (event->place) take_out_of_list(*event);
  const std::vector<Event::Callback> callbacks = std::exchange(event->callbacks, {});
  if (!callbacks.empty()) {
    ++event->references;
    outside([&] {
      for (const auto& callback : callbacks) callback.notify(event->handle, status, callback.data);
    });
    --event->references;
  }
  forget_if_unused(event);
}

void Call::wait_and_advance(const EventPtr& event) {
  if (event->status <= CL_COMPLETE) return;
  ++event->references;
  outside([&] { model_.real.clWaitForEvents(1, &event->handle); });
  --event->references;
  advance(event);
  forget_if_unused(event);
}

void Call::advance_own(Queue& queue, Wait wait) {
  ThreadList& list = queue.lists[os::thread_number()];
  if (list.head_freed) {
    hazard(
        "this thread's list of events begins with one that another thread completed, and that has "
        "been freed");
  }
  ++list.walks;
  if (model_.is_beignet) {
    // It asks about each, so a later one that ends meanwhile is seen before an earlier one.
    for (const EventPtr& event : std::vector(list.pending.begin(), list.pending.end()))
      wait == Wait::yes ? wait_and_advance(event) : advance(event);
  } else {
    // Only those that are there now: callbacks may add more.
    for (std::size_t left = list.pending.size(); left != 0 && !list.pending.empty(); --left) {
      const EventPtr oldest = list.pending.front();
      advance(oldest);
      if (oldest->status > CL_COMPLETE) break;
    }
  }
  --list.walks;
}

void Call::forget_if_unused(const EventPtr& event) {
  // Once its queue is gone, no call can advance it.
  const bool awaited = event->status > CL_COMPLETE && event->queue != nullptr &&
                       (event->queue->references != 0 || model_.is_beignet);
  if (event->references != 0 || awaited || this->event(event->handle) != event) return;
  if (event->queue != nullptr) {
    ThreadList& list = event->queue->lists[event->owner];
    if (list.stale_head == event.get()) list.head_freed = true;
    if (event->place) list.pending.erase(*std::exchange(event->place, std::nullopt));
  }
  to_release_.push_back(event->handle);
  model_.events.erase(event->handle);
}

void Call::forget_unused_of(const Queue& queue) {
  std::vector<EventPtr> all;
  for (const auto& [thread, list] : queue.lists) {
    all.insert(all.end(), list.pending.begin(), list.pending.end());
  }
  for (const EventPtr& event : all) forget_if_unused(event);
}

cl_int submit_and_adopt(Call& call, const std::shared_ptr<Queue>& queue, const EnqueueCall& request,
                        Submission submission, EventPtr& event) {
  cl_event handle = nullptr;
  submission.event = &handle;
  cl_int error = CL_SUCCESS;
  if (call->is_beignet) {
    error = request.submit(submission);  // It does not block, and no user event is set meanwhile.
  } else {
    call.outside([&] { error = request.submit(submission); });
  }
  if (error != CL_SUCCESS) return error;
  event = call.adopt(handle, queue, request.asked.event != nullptr);
  event->type = request.type;
  if (request.asked.event != nullptr) *request.asked.event = handle;
  return CL_SUCCESS;
}

}  // namespace clpulse::simulate::lazy
