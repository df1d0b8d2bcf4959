add_executable(clpulse_repro reproducer.cpp)
target_link_libraries(clpulse_repro PRIVATE clpulse_clhpp)
set_target_properties(clpulse_repro PROPERTIES OUTPUT_NAME clpulse-repro)

clpulse_add_layer(clpulse_simulate simulate/bad_timestamps.cpp simulate/beignet.cpp
  simulate/beignet_identity.cpp simulate/entry.cpp simulate/lazy_calls.cpp simulate/lazy_events.cpp
  simulate/needs_flush.cpp simulate/spin_wait.cpp simulate/stuck.cpp)
target_include_directories(clpulse_simulate PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(clpulse_simulate PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CLPULSE_PRIVATE_OUTPUT_DIRECTORY})
