find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)
find_program(CLPULSE_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
find_program(CLPULSE_TEST_MPIRUN mpirun.openmpi)

# Tests see POCL alone, whatever else is installed, and keep its kernel cache in the build tree.
find_file(CLPULSE_TEST_ICD pocl.icd PATHS /etc/OpenCL/vendors REQUIRED
  DOC "The .icd file of the driver that the tests run on")
configure_file(${CLPULSE_TEST_ICD} vendors/driver.icd COPYONLY)
set(CLPULSE_TEST_POCL_CACHE ${PROJECT_BINARY_DIR}/pocl-cache CACHE PATH "POCL's kernel cache")
set(CLPULSE_TEST_ENVIRONMENT
  OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/vendors/
  POCL_CACHE_DIR=${CLPULSE_TEST_POCL_CACHE}
  CLPULSE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
  # Both sanitizers misread the thread-local blocks of loaded modules now and then, and crash.
  ASAN_OPTIONS=intercept_tls_get_addr=0
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/lsan.supp:print_suppressions=0
  # Halting keeps a report next to the random program that caused it.
  TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/tsan.supp:intercept_tls_get_addr=0:atexit_sleep_ms=0:halt_on_error=1)

add_library(clpulse_test_support STATIC support/process.cpp)
target_include_directories(clpulse_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(clpulse_test_support PUBLIC clpulse_os rapidcheck)
target_compile_definitions(clpulse_test_support PUBLIC
  CLPULSE_BUILD_DIR="${PROJECT_BINARY_DIR}" CLPULSE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(CLPULSE_SANITIZE)
  target_compile_definitions(clpulse_test_support PUBLIC CLPULSE_SANITIZED)
endif()

if(TARGET Catch2::Catch2WithMain)
  add_library(clpulse_test_main INTERFACE)
  target_link_libraries(clpulse_test_main INTERFACE Catch2::Catch2WithMain)
else()
  add_library(clpulse_test_main STATIC support/main.cpp)
  target_compile_options(clpulse_test_main PRIVATE -O0 -fno-sanitize=all)
  target_link_libraries(clpulse_test_main PUBLIC Catch2::Catch2)
endif()

# clpulse_test_program(NAME SOURCES ... [LIBRARIES ...]): a Catch2 program, build/tests/NAME.
# It is one unoptimized translation unit, because Catch2's header costs more than most tests.
# Checks for undefined behaviour go into the product's code only: here they would add half again.
function(clpulse_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE clpulse_test_main clpulse_test_support ${arg_LIBRARIES})
  target_compile_options(${name} PRIVATE -O0 -fno-sanitize=undefined)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

# clpulse_test(NAME COMMAND...): a test with the environment above and a time limit.
function(clpulse_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${CLPULSE_TEST_ENVIRONMENT}" TIMEOUT 600
    FAIL_REGULAR_EXPRESSION "No test cases matched")
endfunction()

# Each folder of tests mirrors a folder of the product.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
