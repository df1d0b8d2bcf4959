add_library(clpulse_report STATIC csv.cpp durations.cpp file_name.cpp idle.cpp json_file.cpp
  output.cpp reports.cpp summary.cpp summary_text.cpp text.cpp timeline.cpp)
target_link_libraries(clpulse_report PUBLIC clpulse_os)
# One translation unit, because fmt's header costs more than most of these files.
set_target_properties(clpulse_report PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
