find_package(Eigen3 REQUIRED NO_MODULE)

# The search knows nothing of OpenCL, so that it can be replayed on recorded times.
add_library(clpulse_search STATIC features.cpp grid.cpp model.cpp search.cpp)
target_include_directories(clpulse_search PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(clpulse_search PRIVATE Eigen3::Eigen)

add_library(clpulse_tune OBJECT contest.cpp device_bench.cpp journal.cpp outputs.cpp points.cpp
  problem.cpp race.cpp space.cpp tunable.cpp tuner.cpp tuning.cpp)
target_link_libraries(clpulse_tune PUBLIC clpulse_cache clpulse_search)
# One translation unit, because the headers cost more than the code.
set_target_properties(clpulse_tune PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
