clpulse_add_layer(clpulse_layer core_calls.cpp destructors.cpp entry.cpp extensions.cpp
  queue_creation.cpp)
target_link_libraries(clpulse_layer PRIVATE clpulse_check clpulse_recorder clpulse_workarounds)
