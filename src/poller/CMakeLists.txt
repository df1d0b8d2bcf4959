add_library(clpulse_poller STATIC cover.cpp crew.cpp delivery.cpp engine.cpp ledger.cpp
  lifecycle.cpp pacer.cpp poller.cpp quirks.cpp request.cpp slabs.cpp thread.cpp timestamps.cpp)
target_link_libraries(clpulse_poller PUBLIC clpulse_common ${CMAKE_DL_LIBS})
