clpulse_add_part(poller STATIC delivery.cpp drain.cpp engine.cpp ledger.cpp pacer.cpp poller.cpp
  slabs.cpp thread_pool.cpp)
target_link_libraries(clpulse_poller PUBLIC clpulse_os)
