clpulse_test_program(core_tests SOURCES timestamps_test.cpp LIBRARIES clpulse_core)
clpulse_test(core core_tests)
