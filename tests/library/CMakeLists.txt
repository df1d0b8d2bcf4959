# Queue, Event and Command, through the shared library as a user has it.
clpulse_test_program(library_tests
  SOURCES command_test.cpp event_test.cpp queue_test.cpp timing_test.cpp
  LIBRARIES clpulse clpulse_clhpp ${CMAKE_DL_LIBS})
clpulse_test(library library_tests)
# Two devices, and enough workers that a command which is held leaves room for others.
set_property(TEST library APPEND PROPERTY ENVIRONMENT
  "POCL_DEVICES=pthread pthread" POCL_MAX_PTHREAD_COUNT=4)
