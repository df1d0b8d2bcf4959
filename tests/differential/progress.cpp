#include "differential/progress.hpp"

#include "differential/failure.hpp"

namespace clpulse::differential {

void Progress::begin(std::size_t step) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return (plan_.steps[step].after & ~ended_).none(); });
  begun_.set(step);
}

void Progress::end(std::size_t step) {
  const std::lock_guard lock(mutex_);
  ended_.set(step);
  changed_.notify_all();
}

void Progress::expect_callback(CallbackId id) {
  const std::lock_guard lock(mutex_);
  callbacks_due_.insert(id);
}

void Progress::end_callback(CallbackId id) {
  const std::lock_guard lock(mutex_);
  callbacks_due_.erase(id);
  if (callbacks_due_.empty()) changed_.notify_all();
}

void Progress::await_callbacks() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return callbacks_due_.empty(); });
}

void Progress::enter_phase(const char* phase) {
  const std::lock_guard lock(mutex_);
  phase_ = phase;
}

void Progress::end_run() {
  const std::lock_guard lock(mutex_);
  phase_ = nullptr;
  run_ended_.notify_all();
}

void Progress::watch(std::chrono::seconds limit) {
  std::unique_lock lock(mutex_);
  if (run_ended_.wait_for(lock, limit, [&] { return phase_ == nullptr; })) return;
  std::string message = std::string("hang while ") + phase_;
  const StepSet blocked = begun_ & ~ended_;
  for (const std::size_t step : members(blocked))
    message += "\n  has not returned: " + describe(plan_, step);
  if (blocked.none()) {
    for (const CallbackId& id : callbacks_due_) {
      message +=
          id.is_secondary ? "\n  no callback for the command enqueued by " : "\n  no callback for ";
      message += describe(plan_, id.step);
    }
  }
  fail(message, kHang);
}

}  // namespace clpulse::differential
