include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_executable(clpulse-bench
  engine/chart.cpp engine/check_workloads.cpp engine/main.cpp engine/race.cpp engine/table.cpp
  engine/workloads.cpp)
target_link_libraries(clpulse-bench PRIVATE clpulse_rig)
set_target_properties(clpulse-bench PROPERTIES UNITY_BUILD ON)
add_dependencies(clpulse-bench clpulse_cli)

add_executable(clpulse-bench-library library.cpp)
target_link_libraries(clpulse-bench-library PRIVATE clpulse fmt::fmt)

add_executable(clpulse-bench-program-cache program_cache.cpp)
target_link_libraries(clpulse-bench-program-cache PRIVATE clpulse clpulse_clhpp fmt::fmt)

add_executable(clpulse-bench-tuner-lookup tuner_lookup.cpp)
target_link_libraries(clpulse-bench-tuner-lookup PRIVATE clpulse clpulse_clhpp fmt::fmt)

add_subdirectory(search)
