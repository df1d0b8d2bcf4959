if(CLPULSE_SANITIZE)  # Python itself would have to be built with the sanitizer.
  return()
endif()

set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python PYTHONDONTWRITEBYTECODE=1
  XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/python-cache CXX=${CMAKE_CXX_COMPILER} CC=${CMAKE_C_COMPILER})
set(pytest ${CLPULSE_TEST_PYTHON} -m pytest -q -p no:cacheprovider)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

clpulse_test(python ${python} ${pytest} ${here} --ignore ${here}/test_manual.py)
clpulse_test(python_on_demand ${python} $<TARGET_FILE:clpulse_cli> simulate on-demand --
  ${pytest} ${here}/test_events.py ${here}/test_asyncio.py)
clpulse_test(python_layer ${python} $<TARGET_FILE:clpulse_cli> run --
  ${pytest} ${here}/test_events.py ${here}/test_asyncio.py)
clpulse_test(manual ${python} ${pytest} ${here}/test_manual.py)
