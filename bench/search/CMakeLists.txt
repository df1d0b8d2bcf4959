add_executable(clpulse-bench-search main.cpp recording.cpp sheet.cpp)
target_link_libraries(clpulse-bench-search PRIVATE clpulse_search clpulse_sheet clpulse_os)
set_target_properties(clpulse-bench-search PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
