clpulse_test_program(poller_tests
  SOURCES awaited_hints_test.cpp drain_test.cpp engine_property_test.cpp engine_test.cpp
    pacer_test.cpp placement_test.cpp thread_pool_test.cpp
  LIBRARIES clpulse_poller)
clpulse_test(poller poller_tests)
