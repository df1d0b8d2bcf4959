# The journal, and the summary, CSV and timeline that are made from it. They need no OpenCL.
clpulse_add_part(report STATIC advice.cpp csv.cpp durations.cpp file_name.cpp idle.cpp journal.cpp
  opening.cpp options.cpp output.cpp renderer.cpp reports.cpp summary.cpp
  summary_text.cpp table.cpp tallies.cpp text.cpp timeline.cpp trace_file.cpp waiting_habits.cpp)
target_link_libraries(clpulse_report PUBLIC clpulse_os)

# The observer that writes the journal.
clpulse_add_part(recorder STATIC allocations.cpp builds.cpp call_times.cpp followers.cpp
  host_calls.cpp journal_writer.cpp launches.cpp queue_history.cpp ranges.cpp recorder.cpp
  transfers.cpp)
target_link_libraries(clpulse_recorder PUBLIC clpulse_core clpulse_report)
