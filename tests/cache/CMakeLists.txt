# The store, and what the library keeps in it.
clpulse_test_program(store_tests
  SOURCES store_test.cpp faults_test.cpp command_test.cpp includes_test.cpp program_cache_test.cpp
    execution_profile_test.cpp profiler_test.cpp
  LIBRARIES clpulse_cache clpulse_runtime clpulse_clhpp ${CMAKE_DL_LIBS})
find_program(CLPULSE_PROTOC protoc REQUIRED)
target_compile_definitions(store_tests PRIVATE CLPULSE_PROTOC="${CLPULSE_PROTOC}")
add_dependencies(store_tests clpulse_cli)
# Two processes, so that the store's tests fork one that has no driver threads.
clpulse_test(store store_tests ~[opencl]~[.])
clpulse_test(store_opencl store_tests [opencl])
clpulse_test(store_bad_timestamps
  clpulse_cli simulate bad-timestamps -- $<TARGET_FILE:store_tests> [bad-timestamps])
