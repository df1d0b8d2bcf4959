add_executable(check_subject subject.cpp memory_programs.cpp other_programs.cpp)
target_include_directories(check_subject PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(check_subject PRIVATE clpulse_rig)
target_compile_options(check_subject PRIVATE -O0 -g1)
set_target_properties(check_subject PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

clpulse_add_layer(check_faulty_driver faulty_driver.cpp)
set_target_properties(check_faulty_driver PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

clpulse_test_program(check_tests
  SOURCES findings_test.cpp geometry_test.cpp history_test.cpp report_test.cpp
  LIBRARIES clpulse_check nlohmann_json::nlohmann_json)
add_dependencies(check_tests check_faulty_driver check_subject clpulse_cli)
foreach(tag memory time report parts)
  clpulse_test(check.${tag} check_tests [${tag}])
endforeach()

if(CLPULSE_BUILD_EXTRAS)
  set(example $<TARGET_FILE:clpulse-example-racy-pipeline>)
  clpulse_test(check.example $<TARGET_FILE:clpulse_cli> check -- ${example})
  set_tests_properties(check.example PROPERTIES PASS_REGULAR_EXPRESSION
    "race: kernel 'square' on queue 1 and read_buffer on queue 2.*racy_pipeline.cpp:")
  clpulse_test(check.example-fixed $<TARGET_FILE:clpulse_cli> check -- ${example} fixed)
endif()
