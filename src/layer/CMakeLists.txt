clpulse_add_layer(clpulse_layer builds.cpp callbacks.cpp check.cpp confinement.cpp contexts.cpp
  destructors.cpp device.cpp enqueue.cpp enqueue_hooks.cpp entry.cpp events.cpp failures.cpp
  flush.cpp hangs.cpp placement.cpp plain_queue.cpp postponed.cpp profiling.cpp queue.cpp record.cpp
  service.cpp settings.cpp verdict.cpp waits.cpp)
target_link_libraries(clpulse_layer PRIVATE clpulse_poller clpulse_report clpulse_layer_reports)

# A translation unit of its own, so that it takes nothing from the inlining of the other hooks.
add_library(clpulse_layer_reports OBJECT reports/catalog.cpp reports/collector.cpp
  reports/commands.cpp reports/hidden_profiling.cpp reports/host_calls.cpp reports/reporter.cpp
  reports/reports.cpp reports/transfers.cpp)
target_link_libraries(clpulse_layer_reports PRIVATE clpulse_poller clpulse_report)
set_target_properties(clpulse_layer_reports PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
