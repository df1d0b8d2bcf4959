find_package(Eigen3 REQUIRED NO_MODULE)

# The search knows nothing of OpenCL, so that it can be replayed on recorded times.
add_library(clpulse_search STATIC features.cpp grid.cpp model.cpp search.cpp)
target_include_directories(clpulse_search PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(clpulse_search PRIVATE Eigen3::Eigen)

clpulse_add_part(tune OBJECT bad_argument.cpp contest.cpp device_bench.cpp journal.cpp nearest.cpp
  outputs.cpp points.cpp problem.cpp race.cpp rejection.cpp resolver.cpp space.cpp
  supervisor_link.cpp tunable.cpp tuner.cpp tuning.cpp watched_bench.cpp)
target_link_libraries(clpulse_tune PUBLIC clpulse_cache clpulse_search PRIVATE clpulse_clhpp)
