add_executable(example-tune-matmul tune_matmul.cpp)
target_link_libraries(example-tune-matmul PRIVATE clpulse::clpulse clpulse_clhpp)

foreach(example block_sizes event_loop pipeline_callbacks pipeline_coroutines two_processes)
  string(REPLACE _ - program clpulse-example-${example})
  add_executable(${program} ${example}.cpp)
  target_link_libraries(${program} PRIVATE clpulse clpulse_clhpp)
  # The device does the work, and the optimizer would double the time to build.
  target_compile_options(${program} PRIVATE -O0)
endforeach()
