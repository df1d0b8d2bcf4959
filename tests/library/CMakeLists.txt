# Queue, Event and Command, through the shared library as a user has it.
clpulse_test_program(library_tests
  SOURCES command_test.cpp event_test.cpp interprocess_test.cpp process_test.cpp queue_test.cpp timing_test.cpp
  LIBRARIES clpulse clpulse_clhpp ${CMAKE_DL_LIBS})
add_dependencies(library_tests clpulse_cli clpulse_layer clpulse_simulate)

# The test cases that `filter` selects, on POCL or a simulated driver, alone or under the layer.
function(library_test driver way filter)
  set(command $<TARGET_FILE:library_tests> ${filter})
  if(way STREQUAL layer)
    list(PREPEND command $<TARGET_FILE:clpulse_cli> run --)
  endif()
  if(driver STREQUAL strict)
    list(PREPEND command env OPENCL_LAYERS=$<TARGET_FILE:layer_strict_driver>)
  elseif(NOT driver STREQUAL pocl)
    list(PREPEND command $<TARGET_FILE:clpulse_cli> simulate ${driver} --)
  endif()
  clpulse_test(library_${driver}_${way} ${command})
  # Two devices, and enough workers that a command which is held leaves room for others.
  set_property(TEST library_${driver}_${way} APPEND PROPERTY ENVIRONMENT
    "POCL_DEVICES=pthread pthread" POCL_MAX_PTHREAD_COUNT=4 CLPULSE_TEST_SIMULATED=${driver})
endfunction()

foreach(way alone layer)
  library_test(pocl ${way} "~[.],[slow]")
  foreach(driver on-demand needs-flush spin-wait bad-timestamps)
    library_test(${driver} ${way} "~[.]")
  endforeach()
endforeach()
foreach(way alone layer)
  library_test(strict ${way} "[released-queue]")
  library_test(intel-gpu ${way} "[copy-queue]")
endforeach()
library_test(beignet alone "[refused]")
library_test(beignet layer "~[.]~[gates]~[async]~[two-devices],[no-gates]")

find_file(CLPULSE_RUSTICL_ICD rusticl.icd PATHS /etc/OpenCL/vendors
  DOC "The .icd file of a driver with no clock, for the library's tests")
# Mesa is neither instrumented nor free of leaks.
if(CLPULSE_RUSTICL_ICD AND NOT CLPULSE_SANITIZE)
  configure_file(${CLPULSE_RUSTICL_ICD} rusticl/rusticl.icd COPYONLY)
  clpulse_test(library_rusticl ${CMAKE_COMMAND} -E env RUSTICL_ENABLE=llvmpipe LP_CL=1
    OCL_ICD_VENDORS=${CMAKE_CURRENT_BINARY_DIR}/rusticl/ $<TARGET_FILE:library_tests> [no-clock])
endif()

if(CLPULSE_BUILD_EXTRAS)
  # Each checks its own results.
  foreach(example event-loop pipeline-callbacks pipeline-coroutines two-processes)
    clpulse_test(example_${example} clpulse-example-${example})
  endforeach()
  clpulse_test(example_block-sizes clpulse-example-block-sizes 64 1000000 96)
  set_tests_properties(example_block-sizes PROPERTIES PASS_REGULAR_EXPRESSION
    " 64 [ .0-9]+\n 1000000 rejected: [^\n]*CL_INVALID_WORK[^\n]*\n +96 [ .0-9]+\n$")
endif()
