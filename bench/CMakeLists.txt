add_executable(clpulse-bench-program-cache program_cache.cpp)
target_link_libraries(clpulse-bench-program-cache PRIVATE clpulse clpulse_clhpp fmt::fmt)
add_subdirectory(search)
add_executable(clpulse-bench-tuner-lookup tuner_lookup.cpp)
target_link_libraries(clpulse-bench-tuner-lookup PRIVATE clpulse clpulse_clhpp fmt::fmt)


add_executable(clpulse-bench-library library.cpp)
target_link_libraries(clpulse-bench-library PRIVATE clpulse fmt::fmt)
