find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

add_executable(clpulse_cli main.cpp cache.cpp check.cpp check_records.cpp check_report.cpp
  checked_run.cpp command_line.cpp descriptors.cpp doctor.cpp examination.cpp launch.cpp
  layer_options.cpp loaders.cpp parts.cpp renderer_process.cpp report_channel.cpp
  run.cpp saved_reports.cpp signal_monitor.cpp simulate.cpp supervisor.cpp suppressions.cpp
  symbols.cpp trial_monitor.cpp tune.cpp watcher.cpp)
target_include_directories(clpulse_cli PRIVATE ${PROJECT_SOURCE_DIR}/repro)
add_dependencies(clpulse_cli clpulse_layer clpulse_probe clpulse_simulate)
add_executable(clpulse::cli ALIAS clpulse_cli)
target_link_libraries(clpulse_cli PRIVATE clpulse_analysis clpulse_store clpulse_finding
  CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::libdw)
target_compile_definitions(clpulse_cli PRIVATE CLPULSE_VERSION_TEXT="${PROJECT_VERSION}"
  CLPULSE_BIN_TO_LIB="${CLPULSE_BIN_TO_LIB}")
# One translation unit, because CLI11's header costs more than all the rest.
set_target_properties(clpulse_cli PROPERTIES OUTPUT_NAME clpulse EXPORT_NAME cli
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(clpulse_cli PRIVATE -O0)
