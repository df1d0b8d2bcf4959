clpulse_test_program(store_tests SOURCES store_test.cpp faults_test.cpp command_test.cpp
  LIBRARIES clpulse_store)
add_dependencies(store_tests clpulse_cli)
clpulse_test(store store_tests)
