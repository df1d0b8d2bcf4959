# The summary, the CSV and the timeline, which need no OpenCL.
clpulse_add_part(report STATIC csv.cpp durations.cpp file_name.cpp idle.cpp json_file.cpp output.cpp
  reports.cpp summary.cpp summary_text.cpp text.cpp timeline.cpp)
target_link_libraries(clpulse_report PUBLIC clpulse_os)

# The observer that feeds them.
clpulse_add_part(recorder STATIC host_calls.cpp launches.cpp recorder.cpp transfers.cpp
  writer_thread.cpp)
target_link_libraries(clpulse_recorder PUBLIC clpulse_core clpulse_report)
