clpulse_test_program(core_tests SOURCES faults_test.cpp timestamps_test.cpp LIBRARIES clpulse_workarounds)
clpulse_test(core core_tests)
