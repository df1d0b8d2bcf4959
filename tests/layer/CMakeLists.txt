set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# layer_subject_tsan stands for a user's program that is built with ThreadSanitizer.
set(subjects layer_subject)
if(NOT CLPULSE_SANITIZE)
  list(APPEND subjects layer_subject_tsan)
endif()
foreach(subject IN LISTS subjects)
  add_executable(${subject} subjects/beignet.cpp subjects/destructors.cpp subjects/faulty.cpp
    subjects/gpus.cpp subjects/main.cpp subjects/model.cpp subjects/process.cpp
    subjects/released_queues.cpp subjects/stack_gaps.cpp subjects/stress.cpp subjects/threads.cpp
    subjects/waits.cpp)
  target_include_directories(${subject} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${subject} PRIVATE clpulse_rig)
  target_compile_options(${subject} PRIVATE -O0)
  set_target_properties(${subject} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
if(NOT CLPULSE_SANITIZE)
  target_compile_options(layer_subject_tsan PRIVATE -fsanitize=thread)
  target_link_options(layer_subject_tsan PRIVATE -fsanitize=thread)
endif()

clpulse_add_layer(layer_strict_driver strict_driver.cpp)
target_include_directories(layer_strict_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(layer_strict_driver PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(layer_unloader unloader.cpp)
target_include_directories(layer_unloader SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(layer_unloader PRIVATE ${CMAKE_DL_LIBS})

add_library(layer_old_loader MODULE old_loader.cpp)
set_target_properties(layer_old_loader PROPERTIES OUTPUT_NAME OpenCL SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/old-loader)

add_library(layer_late_writer MODULE late_writer.cpp)
target_link_libraries(layer_late_writer PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(layer_late_writer PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# The system's Python, which is the one that its PyOpenCL package is for.
find_program(CLPULSE_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

clpulse_test_program(layer_tests
  SOURCES command_test.cpp gpu_test.cpp harm_test.cpp layer_test.cpp promises_test.cpp
  reports_test.cpp)
target_compile_definitions(layer_tests PRIVATE CLPULSE_PYTHON="${CLPULSE_TEST_PYTHON}")
add_dependencies(layer_tests clpulse_cli clpulse_repro layer_old_loader layer_strict_driver
  layer_late_writer ${subjects} layer_unloader)
foreach(tag promises gpu-promises bare beignet-bare layer harm gpus command stress beignet-stress)
  clpulse_test(layer.${tag} layer_tests [${tag}])
endforeach()
