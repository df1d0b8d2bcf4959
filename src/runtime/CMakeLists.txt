clpulse_add_part(runtime OBJECT backend.cpp command.cpp error.cpp event.cpp failure.cpp
  host_barrier.cpp named_range.cpp pending.cpp queue.cpp queue_state.cpp segment.cpp
  shared_event.cpp sleep.cpp)
target_link_libraries(clpulse_runtime PUBLIC clpulse_workarounds OpenCL::OpenCL)
