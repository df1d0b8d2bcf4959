clpulse_add_layer(clpulse_layer callbacks.cpp check.cpp confinement.cpp contexts.cpp
  destructors.cpp device.cpp
  enqueue.cpp enqueue_hooks.cpp entry.cpp events.cpp failures.cpp flush.cpp hangs.cpp placement.cpp
  profiling.cpp queue.cpp record.cpp service.cpp settings.cpp verdict.cpp waits.cpp)
target_link_libraries(clpulse_layer PRIVATE clpulse_poller)
