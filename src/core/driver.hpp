// The calls on queues and events through which the core reaches a driver. Workarounds are stacked
// between the two, so that the core sees a sound one.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "common/function_ref.hpp"
#include "core/after_callbacks.hpp"
#include "core/command.hpp"

namespace clpulse::core {

class Enqueue;

/// The bottom of the stack, which makes each call as it is.
///
/// Thread safety: any number of threads at once. The model's lock is not held.
class Driver {
 public:
  virtual ~Driver() = default;

  /// A record has been made, and no other thread has it yet.
  virtual void prepare(Queue& /*queue*/) {}
  virtual cl_int enqueue(Enqueue& request);
  virtual cl_int flush(Queue& queue);
  virtual cl_int finish(Queue& queue);
  /// `events` are the commands' own.
  virtual cl_int wait(std::span<const CommandRef> commands, const cl_event* events);
  virtual cl_int set_user_event(cl_event event, cl_int status);
  /// The commands that a user event held up are no longer counted as blocked.
  virtual void unblocked() {}
  /// The program has given up its last reference.
  virtual void released(Queue& /*queue*/) {}
  /// Gives up the core's reference, which is most often the very last. The record may be gone.
  virtual cl_int release_last(cl_command_queue handle);
  /// The polling thread has seen the command fail.
  virtual void failed(Command& /*command*/) {}
  /// For work whose frames would lie where the driver's were, or the reverse: its destructor
  /// callbacks, and enqueues that go past the workarounds.
  virtual void run_apart(FunctionRef<void()> work) { work(); }
  /// The driver has destroyed a memory object. Calls its destructor callback.
  virtual void destroyed(const std::function<void()>& callback, Caller /*caller*/) { callback(); }
  /// The program has asked to be told when one of its contexts is destroyed.
  virtual void context_destructor_set() {}
};

/// Passes on what it does not override.
class Workaround : public Driver {
 public:
  explicit Workaround(std::unique_ptr<Driver> next) : next_(std::move(next)) {}

  void prepare(Queue& queue) override { next_->prepare(queue); }
  cl_int enqueue(Enqueue& request) override { return next_->enqueue(request); }
  cl_int flush(Queue& queue) override { return next_->flush(queue); }
  cl_int finish(Queue& queue) override { return next_->finish(queue); }
  cl_int wait(std::span<const CommandRef> commands, const cl_event* events) override {
    return next_->wait(commands, events);
  }
  cl_int set_user_event(cl_event event, cl_int status) override {
    return next_->set_user_event(event, status);
  }
  void unblocked() override { next_->unblocked(); }
  void released(Queue& queue) override { next_->released(queue); }
  cl_int release_last(cl_command_queue handle) override { return next_->release_last(handle); }
  void failed(Command& command) override { next_->failed(command); }
  void run_apart(FunctionRef<void()> work) override { next_->run_apart(work); }
  void destroyed(const std::function<void()>& callback, Caller caller) override {
    next_->destroyed(callback, caller);
  }
  void context_destructor_set() override { next_->context_destructor_set(); }

 private:
  std::unique_ptr<Driver> next_;
};

/// One for each driver that has been met. It lasts as long as the process.
struct DriverRecord {
  std::unique_ptr<Driver> driver;
  std::unique_ptr<Queue> user_events;   ///< Those that will be set through us.
  std::unique_ptr<Queue> other_events;  ///< Any others with no queue, which must be polled.
};

/// Throws std::bad_alloc.
const DriverRecord& driver_of(cl_context context);

/// Every object begins with a pointer to its driver's dispatch table, which so names the driver.
inline const void* dispatch_of(const void* object) {
  return object != nullptr ? *static_cast<const void* const*>(object) : nullptr;
}

}  // namespace clpulse::core
