clpulse_add_part(core STATIC after_callbacks.cpp blockers.cpp callbacks.cpp clock_probe.cpp
  command.cpp device_clock.cpp enqueue.cpp enqueue_lock.cpp lifecycle.cpp model.cpp polling.cpp
  queue.cpp series.cpp service.cpp times.cpp timestamps.cpp waits.cpp)
target_link_libraries(clpulse_core PUBLIC clpulse_poller)
