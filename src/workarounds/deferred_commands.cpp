#include "workarounds/deferred_commands.hpp"

#include <algorithm>

#include "core/model.hpp"
#include "core/waits.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::workarounds {

DeferredCommands::Deferred::~Deferred() {
  if (user_event != nullptr) core::cl().clReleaseEvent(user_event);
  for (cl_mem object : memory) core::cl().clReleaseMemObject(object);
}

void DeferredCommands::Deferred::run() {
  for (const core::CommandRef& listed : wait_list) {
    core::await_end(*listed);
    failed = failed || core::status_of(listed->event) < 0;
  }
  try {
    core::await_pending(command->queue(), core::OutOfTurn::skip, command->position);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the device keeps its order.
  }
  // The command runs to its end in this call, and the poller must not see that before its times.
  run_wrapped(user_event, [&] {
    const Instant began = steady_now();
    core::cl().clSetUserEventStatus(
        user_event, failed ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_COMPLETE);
    core::Locked state = core::lock();
    if (core::Details* details = command->details()) details->ran = {began, steady_now()};
    state->ledger.hurry(*command);
    core::engine().alert_and_unlock(state);
  });
}

bool DeferredCommands::must_defer(const core::Enqueue& request) const {
  if (request.blocked()) return true;
  if (!any_freed_) return false;
  const core::Locked state = core::lock();
  return std::ranges::any_of(
      freed_, [&](const auto& entry) { return &entry.second.command->queue() == &request.queue; });
}

cl_int DeferredCommands::add(core::Enqueue& request, FunctionRef<cl_int()> pass_on) {
  const cl_icd_dispatch& cl = core::cl();
  auto* context =
      info_of<cl_context>(cl.clGetCommandQueueInfo, request.queue.handle, CL_QUEUE_CONTEXT);
  // Made now, because nothing may allocate when it is freed.
  Freed scratch;
  const auto node =
      std::make_shared<Freed::node_type>(scratch.extract(scratch.try_emplace(++added_).first));
  Deferred& deferred = node->mapped();
  deferred.memory.reserve(2);
  for (const core::CommandRef& listed : request.wait_list) {
    if (info_of<cl_context>(cl.clGetEventInfo, listed->event, CL_EVENT_CONTEXT) != context)
      return CL_INVALID_CONTEXT;
    deferred.wait_list.push_back(core::share(*listed));
  }
  cl_int error = CL_SUCCESS;
  deferred.user_event = cl.clCreateUserEvent(context, &error);
  if (error != CL_SUCCESS) return error;

  // The core keeps later commands behind a barrier. The driver would have them wait for its event.
  const auto submit_marker = [&](const Submission& given) {
    return cl.clEnqueueMarkerWithWaitList(given.queue, given.wait_count, given.wait_list,
                                          given.event);
  };
  request.retyped = request.call.type == CL_COMMAND_BARRIER;
  if (request.retyped) request.submit = submit_marker;
  request.submission = {request.queue.handle, CL_FALSE, 1, &deferred.user_event};
  request.placement = core::Placement::out_of_turn;
  request.follow = true;
  error = pass_on();
  if (!request.command) {
    cl.clSetUserEventStatus(deferred.user_event, CL_OUT_OF_HOST_MEMORY);
    return error != CL_SUCCESS ? error : CL_OUT_OF_HOST_MEMORY;
  }
  const Operands operands = request.call.operands();
  for (const Memory& memory : {operands.source, operands.target}) {
    if (memory.kind != Memory::Kind::buffer && memory.kind != Memory::Kind::image) continue;
    cl.clRetainMemObject(
        deferred.memory.emplace_back(static_cast<cl_mem>(const_cast<void*>(memory.address))));
  }
  core::Locked state = core::lock();
  deferred.command = core::CommandRef(state, *request.command);
  request.queue.blockers.when_free(state, request.command->position,
                                   [this, node](core::Locked&, bool failed) {
                                     node->mapped().failed = failed;
                                     freed_.insert(std::move(*node));
                                     any_freed_ = true;
                                   });
  state.unlock();
  request.unlock_queue();
  run_freed();
  return error;
}

void DeferredCommands::run_freed() {
  if (!any_freed_) return;
  const os::NoCancellation no_cancellation;
  const core::CriticalSection section;
  core::Locked state = core::lock();
  if (std::exchange(running_, true)) return;
  while (!freed_.empty()) {
    const auto oldest = freed_.begin();
    state.unlock();
    oldest->second.run();
    state.lock();
    Freed::node_type ended = freed_.extract(oldest);
    state.unlock();
    ended = {};
    state.lock();
  }
  any_freed_ = running_ = false;
}

}  // namespace clpulse::workarounds
