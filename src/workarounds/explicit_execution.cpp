// Fault::runs_inside_waits. A flush is replaced by a wait for each command that no user event
// holds. They run in an order that keeps to every dependency and barrier, across all queues.

#include <list>

#include "core/enqueue.hpp"
#include "core/model.hpp"
#include "workarounds/stack.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::workarounds {
namespace {

class ExplicitExecution final : public core::Workaround {
 public:
  using Workaround::Workaround;

  cl_int enqueue(core::Enqueue& request) override {
    const auto entry = std::make_shared<std::list<core::CommandRef>>(1);
    request.needs_record = true;
    const cl_int error = Workaround::enqueue(request);
    if (!request.command) return error;
    core::Locked state = core::lock();
    entry->front() = core::CommandRef(state, *request.command);
    request.queue.blockers.when_free(
        state, request.command->position,
        [this, entry](core::Locked&, bool) { runnable_.splice(runnable_.end(), *entry); });
    if (request.command->eager) {
      // Another thread already waits for it, and its flush may have come too soon.
      state->ledger.disturb(request.queue, false);
      core::engine().alert_and_unlock(state);
    }
    return error;
  }

  cl_int flush(core::Queue& queue) override {
    // Only those that are there now, since other threads may add more for ever.
    for (std::size_t left = count_runnable(); left != 0; --left) {
      run_wrapped(queue.handle, [&] {
        const core::CommandRef command = take_runnable();
        if (command) core::cl().clWaitForEvents(1, &command->event);
      });
    }
    return CL_SUCCESS;
  }

  cl_int finish(core::Queue& queue) override { return flush(queue); }

 private:
  std::size_t count_runnable() const {
    const core::Locked state = core::lock();
    return runnable_.size();
  }

  core::CommandRef take_runnable() {
    const core::Locked state = core::lock();
    if (runnable_.empty()) return {};
    core::CommandRef command = std::move(runnable_.front());
    runnable_.pop_front();
    return command;
  }

  std::list<core::CommandRef> runnable_;  // Under the model's lock.
};

}  // namespace

DriverPtr with_explicit_execution(DriverPtr next) {
  return std::make_unique<ExplicitExecution>(std::move(next));
}

}  // namespace clpulse::workarounds
