add_executable(report_subject subject.cpp)
target_link_libraries(report_subject PRIVATE clpulse_common clpulse)
target_compile_options(report_subject PRIVATE -O0)
target_include_directories(report_subject PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(report_subject PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

clpulse_test_program(report_tests SOURCES arithmetic_test.cpp explaining_test.cpp files_test.cpp
  recording_test.cpp saved_test.cpp summary_test.cpp
  LIBRARIES clpulse_report clpulse_sheet nlohmann_json::nlohmann_json)
add_dependencies(report_tests check_faulty_driver clpulse_cli layer_strict_driver report_subject)
target_compile_definitions(report_tests PRIVATE CLPULSE_PYTHON="${CLPULSE_TEST_PYTHON}"
  CLPULSE_STRICT_DRIVER="$<TARGET_FILE:layer_strict_driver>")
clpulse_test(report report_tests)

find_file(CLPULSE_RUSTICL_ICD rusticl.icd PATHS /etc/OpenCL/vendors)
if(CLPULSE_RUSTICL_ICD AND NOT CLPULSE_SANITIZE)
  configure_file(${CLPULSE_RUSTICL_ICD} rusticl/rusticl.icd COPYONLY)
  clpulse_test(report_rusticl ${CMAKE_COMMAND} -E env RUSTICL_ENABLE=llvmpipe LP_CL=1
    OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/rusticl/ $<TARGET_FILE:report_tests> [no-clock])
endif()

find_program(CLPULSE_TEST_CLPEAK clpeak)
if(CLPULSE_TEST_CLPEAK AND NOT CLPULSE_SANITIZE)
  clpulse_test(report_clpeak report_tests [clpeak])
endif()

if(CLPULSE_TEST_MPIRUN AND NOT CLPULSE_SANITIZE)
  clpulse_test(report_mpi report_tests [mpi])
endif()

if(TARGET clpulse-example-heat)
  clpulse_test(report_example $<TARGET_FILE:clpulse_cli> run --summary --
    $<TARGET_FILE:clpulse-example-heat>)
  set_tests_properties(report_example PROPERTIES PASS_REGULAR_EXPRESSION "spread +4096 +auto +20000 ")
endif()
