# The one reader of CSV files.
clpulse_add_part(sheet STATIC sheet.cpp)
target_link_libraries(clpulse_sheet PUBLIC clpulse_common)

# What `clpulse report` and `clpulse compare` make of saved reports.
clpulse_add_part(analysis STATIC comparison.cpp merged_timeline.cpp saved_rows.cpp)
target_link_libraries(clpulse_analysis PUBLIC clpulse_report
  PRIVATE clpulse_sheet nlohmann_json::nlohmann_json)
