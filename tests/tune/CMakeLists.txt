# The tuner: its choices on scripted times, and the rest on a real device.
clpulse_test_program(tune_tests
  SOURCES search_test.cpp space_test.cpp contest_test.cpp tuner_test.cpp programs_test.cpp
    shipping_test.cpp look_up_test.cpp command_test.cpp
  LIBRARIES clpulse_tune clpulse_cache clpulse_runtime clpulse_clhpp)
add_dependencies(tune_tests clpulse_cli)
if(CLPULSE_BUILD_EXTRAS)
  add_dependencies(tune_tests clpulse-bench-search clpulse-example-tune-matmul)
  target_compile_definitions(tune_tests PRIVATE CLPULSE_BUILD_EXTRAS)
endif()
# Two processes, so that the tests of interruption fork one that has no driver threads.
clpulse_test(tune tune_tests ~[opencl]~[command]~[.])
clpulse_test(tune_opencl tune_tests [opencl])
clpulse_test(tune_command tune_tests [command])
if(NOT CLPULSE_SANITIZE)  # A sanitizer takes over the crash.
  clpulse_test(tune_bad_kernels tune_tests [kernels])
endif()
if(CLPULSE_TEST_MPIRUN AND NOT CLPULSE_SANITIZE)
  clpulse_test(tune_mpi tune_tests [mpi])
endif()
