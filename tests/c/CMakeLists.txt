# The C interface, from C99. tests/python also gives each of its functions bad arguments.
add_executable(c_interface_test interface_test.c)
target_link_libraries(c_interface_test PRIVATE clpulse)
target_compile_options(c_interface_test PRIVATE -O0)
clpulse_test(c_interface c_interface_test)
if(CLPULSE_BUILD_EXTRAS)
  clpulse_test(c_example clpulse-example-timed-kernel)
endif()
