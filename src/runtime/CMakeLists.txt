add_library(clpulse_runtime OBJECT error.cpp)
target_include_directories(clpulse_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(clpulse_runtime PUBLIC clpulse_common clpulse_store OpenCL::OpenCL)

find_path(CLPULSE_PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)
target_include_directories(clpulse_runtime SYSTEM PRIVATE ${CLPULSE_PROTOZERO_INCLUDE_DIR})
target_sources(clpulse_runtime PRIVATE
  execution_profile.cpp includes.cpp profiler.cpp program_build.cpp program_cache.cpp
  program_key.cpp program_origin.cpp)

target_link_libraries(clpulse_runtime PUBLIC clpulse_poller)
target_sources(clpulse_runtime PRIVATE
  backend.cpp command.cpp event.cpp failure.cpp gate.cpp pending.cpp quarantine.cpp queue.cpp
  queue_state.cpp segment.cpp shared_event.cpp sleep.cpp timeline.cpp)
