clpulse_add_part(workarounds STATIC awaited_hints.cpp blocking_enqueues.cpp complete_writes.cpp
  deferred_commands.cpp early_destructors.cpp early_query.cpp explicit_execution.cpp faults.cpp
  fragile_failures.cpp kept_queues.cpp launch_lock.cpp no_extra_hints.cpp separate_batches.cpp
  serialization.cpp sleeping_waits.cpp stack.cpp stack_gaps.cpp thread_event_lists.cpp
  waits_by_event.cpp wrapped_calls.cpp)
# Some distributions' compilers would touch every page of a gap.
set_source_files_properties(stack_gaps.cpp PROPERTIES COMPILE_OPTIONS -fno-stack-clash-protection)
target_link_libraries(clpulse_workarounds PUBLIC clpulse_core)
