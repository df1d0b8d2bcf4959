clpulse_add_part(workarounds STATIC blocking_enqueues.cpp complete_writes.cpp early_destructors.cpp
  explicit_execution.cpp faults.cpp fragile_failures.cpp launch_lock.cpp separate_batches.cpp
  serialization.cpp sleeping_waits.cpp stack.cpp waits_by_event.cpp)
target_link_libraries(clpulse_workarounds PUBLIC clpulse_core)
