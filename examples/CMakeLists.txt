add_executable(example-tune-matmul tune_matmul.cpp)
target_link_libraries(example-tune-matmul PRIVATE clpulse::clpulse clpulse_clhpp)
