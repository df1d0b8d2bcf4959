add_executable(clpulse_repro reproducer.cpp)
target_link_libraries(clpulse_repro PRIVATE clpulse_clhpp)
set_target_properties(clpulse_repro PROPERTIES OUTPUT_NAME clpulse-repro)

set(parts bad_timestamps beignet beignet_memory entry gpu_calls gpu_habits gpu_model identity lazy_calls
  lazy_events needs_flush reorder spin_wait stuck)
list(TRANSFORM parts REPLACE ".+" "simulate/\\0.cpp")
clpulse_add_layer(clpulse_simulate ${parts})
target_include_directories(clpulse_simulate PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(clpulse_simulate PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CLPULSE_PRIVATE_OUTPUT_DIRECTORY})
