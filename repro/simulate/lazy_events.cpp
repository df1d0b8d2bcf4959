#include "simulate/lazy_events.hpp"

#include <cstdlib>
#include <string>
#include <utility>

#include "os/message.hpp"

namespace clpulse::simulate::lazy {

Call::Call() : model_(everlasting<Model>()) { enter(); }

Call::~Call() {
  model_.mutex.unlock();
  for (cl_event event : to_release_) model_.real.clReleaseEvent(event);
}

void Call::enter() {
  if (model_.mutex.try_lock()) return;
  hazard("two threads are in the driver at once");
  model_.mutex.lock();
}

void Call::outside(FunctionRef<void()> work) {
  model_.mutex.unlock();
  work();
  enter();
}

void Call::hazard(const char* what) const {
  if (!model_.is_beignet) return;
  say(std::string("simulated Beignet: ") + what + "; the real driver would corrupt memory here");
  std::abort();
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
  event->owner = std::this_thread::get_id();
  ThreadList& list = event->queue->lists[event->owner];
  event->place = list.pending.insert(list.pending.end(), event);
  if (event->asked_for) list.head = event.get();
}

void Call::advance(const EventPtr& event) {
  if (event->status <= CL_COMPLETE || !event->unset_user_events.empty()) return;
  const cl_int status = real_status(model_.real, event->handle);
  if (status > CL_COMPLETE) return;
  event->status = status;
  if (event->place) {
    ThreadList& list = event->queue->lists[event->owner];
    list.pending.erase(*event->place);
    event->place.reset();
    if (list.head == event.get() && event->owner == std::this_thread::get_id()) list.head = nullptr;
  }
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
  ThreadList& list = queue.lists[std::this_thread::get_id()];
  if (list.head_freed) {
    hazard(
        "this thread's list of events begins with one that another thread completed, and that has "
        "been freed");
  }
  // Only those that are there now: callbacks may add more.
  for (std::size_t left = list.pending.size(); left != 0 && !list.pending.empty(); --left) {
    const EventPtr oldest = list.pending.front();
    wait == Wait::yes ? wait_and_advance(oldest) : advance(oldest);
    if (oldest->status > CL_COMPLETE) break;
  }
}

void Call::forget_if_unused(const EventPtr& event) {
  // Once its queue is gone, no call can advance it.
  const bool awaited = event->status > CL_COMPLETE && event->queue != nullptr &&
                       (event->queue->references != 0 || model_.is_beignet);
  if (event->references != 0 || awaited || this->event(event->handle) != event) return;
  if (event->queue != nullptr) {
    ThreadList& list = event->queue->lists[event->owner];
    if (list.head == event.get()) list.head_freed = true;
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

cl_int submit_and_adopt(Call& call, const std::shared_ptr<Queue>& queue, const Submission& asked,
                        Submission submission, Submit submit, EventPtr& event) {
  cl_event handle = nullptr;
  submission.event = &handle;
  cl_int error = CL_SUCCESS;
  if (submission.blocking != CL_FALSE || !call->is_beignet) {
    call.outside([&] { error = submit(submission); });
  } else {
    error = submit(submission);
  }
  if (error != CL_SUCCESS) return error;
  event = call.adopt(handle, queue, asked.event != nullptr);
  if (asked.event != nullptr) *asked.event = handle;
  return CL_SUCCESS;
}

}  // namespace clpulse::simulate::lazy
