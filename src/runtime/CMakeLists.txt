find_path(CLPULSE_PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)

add_library(clpulse_runtime OBJECT backend.cpp command.cpp error.cpp event.cpp execution_profile.cpp
  failure.cpp gate.cpp includes.cpp pending.cpp profiler.cpp program_build.cpp program_cache.cpp
  program_key.cpp program_origin.cpp quarantine.cpp queue.cpp queue_state.cpp segment.cpp
  shared_event.cpp sleep.cpp timeline.cpp)
target_include_directories(clpulse_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(clpulse_runtime SYSTEM PRIVATE ${CLPULSE_PROTOZERO_INCLUDE_DIR})
target_link_libraries(clpulse_runtime
  PUBLIC clpulse_common clpulse_poller clpulse_store OpenCL::OpenCL)
# One translation unit, because the headers cost more than the code.
set_target_properties(clpulse_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
