add_executable(clpulse-bench-program-cache program_cache.cpp)
target_link_libraries(clpulse-bench-program-cache PRIVATE clpulse clpulse_clhpp fmt::fmt)
add_subdirectory(search)
