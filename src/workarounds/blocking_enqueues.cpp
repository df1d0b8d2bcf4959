// Fault::enqueue_blocks. The driver is serialized, so a call must not block inside it. The caller
// waits outside instead, as long as it would have in the driver. A transfer touches no shared state
// once its wait list has ended, so it is not serialized.
//
// Every launch asks about each of its thread's pending events, so commands are given no events of
// ours. To wait for those that have none, a tiny fill goes behind them: a marker would not wait.

#include "core/enqueue.hpp"
#include "core/model.hpp"
#include "core/waits.hpp"
#include "workarounds/deferred_commands.hpp"
#include "workarounds/stack.hpp"

namespace clpulse::workarounds {
namespace {

using core::OutOfTurn;
using core::Queue;

// Afterwards, all of the queue's work has ended when its watched commands have.
cl_int watch_all_work(Queue& queue) {
  if (!queue.has_unwatched_work) return CL_SUCCESS;
  const cl_icd_dispatch& cl = core::cl();
  cl_int error = CL_SUCCESS;
  const std::unique_ptr<_cl_mem, decltype(cl.clReleaseMemObject)> buffer(
      cl.clCreateBuffer(
          info_of<cl_context>(cl.clGetCommandQueueInfo, queue.handle, CL_QUEUE_CONTEXT),
          CL_MEM_READ_WRITE, sizeof(cl_uint), nullptr, &error),
      cl.clReleaseMemObject);
  if (buffer == nullptr) return error;
  core::CommandRef fill;
  return core::enqueue_fill(queue, core::Origin::internal, {}, buffer.get(), fill);
}

// Whether the program could tell if a transfer went ahead of work on other memory.
bool shows_its_turn(const core::Enqueue& request) {
  const Submission& asked = request.call.asked;
  return asked.event != nullptr || request.queue.profiling || asked.blocking != CL_FALSE;
}

class BlockingEnqueues final : public core::Workaround {
 public:
  using Workaround::Workaround;

  void prepare(Queue& queue) override {
    queue.overtakes_blocked = queue.stamps_only_device_work = true;
    if (core::Device* device = queue.device) {
      const Instant before = steady_now();
      const auto reading = static_cast<cl_ulong>(raw_now().count());
      device->clock.synchronize(reading, {before, steady_now()});
    }
    Workaround::prepare(queue);
  }

  cl_int enqueue(core::Enqueue& request) override {
    const cl_command_type type = request.call.type;
    const bool in_turn = is_marker(type) || (!is_device_work(type) && shows_its_turn(request));
    if (is_marker(type) && request.queue.has_unwatched_work) {
      request.unlock_queue();
      const cl_int error = watch_all_work(request.queue);
      request.lock_queue();
      if (error != CL_SUCCESS) return error;
    }
    bool defer = deferred_.must_defer(request);
    if (!defer && (in_turn || !request.wait_list.empty())) {
      request.unlock_queue();
      for (const core::CommandRef& listed : request.wait_list) core::await_end(*listed);
      if (in_turn) core::await_pending(request.queue, OutOfTurn::skip);
      request.lock_queue();
      defer = deferred_.must_defer(request);
    }
    if (defer) return deferred_.add(request, [&] { return Workaround::enqueue(request); });

    request.runs_in_call = !is_device_work(type) && !is_marker(type);
    // Nothing else would complete an event that the program has released.
    request.follow |= is_device_work(type) && request.wants_event();
    const cl_int error = Workaround::enqueue(request);
    if (error == CL_SUCCESS && is_device_work(type))
      request.queue.has_unwatched_work = !request.command;
    return error;
  }

  void unblocked() override {
    deferred_.run_freed();
    Workaround::unblocked();
  }

  cl_int finish(Queue& queue) override {
    const cl_int error = watch_all_work(queue);
    core::await_pending(queue, OutOfTurn::include);
    return error;
  }

  void released(Queue& queue) override {
    core::await_pending(queue, OutOfTurn::skip);
    Workaround::released(queue);
  }

 private:
  DeferredCommands deferred_;
};

}  // namespace

DriverPtr with_blocking_enqueues(DriverPtr next) {
  return std::make_unique<BlockingEnqueues>(std::move(next));
}

}  // namespace clpulse::workarounds
