add_library(clpulse_poller STATIC cover.cpp crew.cpp delivery.cpp engine.cpp ledger.cpp
  lifecycle.cpp pacer.cpp poller.cpp quirks.cpp request.cpp slabs.cpp thread.cpp timestamps.cpp)
# One translation unit lets the small steps of a delivery inline.
set_target_properties(clpulse_poller PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(clpulse_poller PUBLIC clpulse_os ${CMAKE_DL_LIBS})
