#include "workarounds/stack.hpp"

#include "core/model.hpp"
#include "workarounds/faults.hpp"
#include "workarounds/wrapped_calls.hpp"

namespace clpulse::workarounds {
namespace {

Faults faults_of_platform(cl_platform_id platform) {
  Faults faults;
  for (cl_device_id device :
       handles_from<cl_device_id>(core::cl().clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
    faults.add(faults_of(names_of(core::cl(), device)));
  }
  return faults;
}

}  // namespace

void run_context_creation(cl_platform_id platform, FunctionRef<void()> create) {
  const bool needs_gap =
      platform != nullptr && faults_of_platform(platform).has(Fault::writes_to_old_frames);
  needs_gap ? call_with_stack_gap(create) : create();
}

DriverPtr make_stack(cl_context context, bool sleep) {
  using enum Fault;
  Faults faults;
  if (const core::Device* first = core::first_device_of(context)) {
    faults = faults_of(names_of(core::cl(), first->handle));
    faults.add(faults_of_platform(first->platform));
  }
  const bool serialized = faults.has(not_thread_safe) || faults.has(runs_inside_enqueue);
  sleep = sleep || serialized;  // A wait inside the driver would keep every other thread out.

  DriverPtr stack = std::make_unique<core::Driver>();
  if (serialized || faults.has(writes_to_old_frames))
    stack = with_wrapped_enqueues(std::move(stack));
  if (serialized) stack = with_serialization(std::move(stack), context);
  if (faults.has(state_per_thread)) stack = with_thread_event_lists(std::move(stack), context);
  const auto wrap_if = [&](bool needed, DriverPtr (*wrap)(DriverPtr)) {
    if (needed) stack = wrap(std::move(stack));
  };
  wrap_if(faults.has(queries_block), with_awaited_hints);
  wrap_if(faults.has(batches_until_asked), with_early_query);
  wrap_if(faults.has(callbacks_spin), with_no_extra_hints);
  wrap_if(faults.has(kernels_need_lock), with_launch_lock);
  wrap_if(faults.has(works_in_batches), with_separate_batches);
  wrap_if(faults.has(runs_inside_waits), with_explicit_execution);
  wrap_if(faults.has(enqueue_blocks), with_blocking_enqueues);
  wrap_if(sleep, with_sleeping_waits);
  wrap_if((sleep || faults.has(waits_end_early)) && !faults.has(enqueue_blocks),
          with_waits_by_event);
  wrap_if(faults.has(deadlocks_on_last_reference), with_kept_queues);
  wrap_if(faults.has(fragile_failures), with_fragile_failures);
  wrap_if(faults.has(writes_return_early), with_complete_writes);
  if (faults.has(destroys_early) || faults.has(destroys_at_release))
    stack = with_early_destructors(std::move(stack), faults.has(destroys_at_release));
  // On top, so that few frames lie above a callback's gap.
  if (faults.has(writes_to_old_frames)) stack = with_stack_gaps(std::move(stack), context);
  return stack;
}

}  // namespace clpulse::workarounds
