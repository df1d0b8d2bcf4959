foreach(example block_sizes event_loop heat pipeline_callbacks pipeline_coroutines
    racy_pipeline tune_matmul two_processes)
  string(REPLACE _ - program clpulse-example-${example})
  add_executable(${program} ${example}.cpp)
  target_link_libraries(${program} PRIVATE clpulse clpulse_clhpp)
  # The device does the work, and the optimizer would double the time to build.
  target_compile_options(${program} PRIVATE -O0)
endforeach()
target_compile_options(clpulse-example-racy-pipeline PRIVATE -g1)  # For the lines in its report.

add_executable(clpulse-example-timed-kernel timed_kernel.c)
target_link_libraries(clpulse-example-timed-kernel PRIVATE clpulse)
