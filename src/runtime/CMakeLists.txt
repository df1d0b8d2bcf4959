add_library(clpulse_runtime OBJECT backend.cpp command.cpp error.cpp event.cpp failure.cpp gate.cpp
  pending.cpp quarantine.cpp queue.cpp queue_state.cpp segment.cpp shared_event.cpp sleep.cpp
  timeline.cpp)
target_link_libraries(clpulse_runtime PUBLIC clpulse_poller OpenCL::OpenCL)
# One translation unit, because the headers cost more than the code.
set_target_properties(clpulse_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
