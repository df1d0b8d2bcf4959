# A finding and its text, which the command needs too.
clpulse_add_part(finding STATIC finding.cpp kinds.cpp)
target_link_libraries(clpulse_finding PUBLIC clpulse_report)

# The observer.
clpulse_add_part(check STATIC argument_info.cpp bursts.cpp
  call_table.cpp calls.cpp checks.cpp conflicts.cpp
  failures.cpp findings.cpp flushes.cpp footprint.cpp handle_queries.cpp handles.cpp hangs.cpp
  history.cpp kernel_calls.cpp kernel_function.cpp kernels.cpp memory.cpp memory_calls.cpp
  observations.cpp order.cpp races.cpp region.cpp sites.cpp snapshots.cpp sources.cpp unflushed.cpp
  uses.cpp vector_clock.cpp watchdog.cpp)
target_link_libraries(clpulse_check PUBLIC clpulse_core clpulse_finding)
