# The programs stay in this folder of the build tree, which has the name that one of them would take.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(differential_device STATIC array.cpp device.cpp)
target_link_libraries(differential_device PUBLIC clpulse_test_support OpenCL::OpenCL)
add_executable(differential describe.cpp execute.cpp features.cpp generate.cpp
  history.cpp main.cpp plan.cpp progress.cpp supervise.cpp worker.cpp)
add_executable(simulator_cases simulator_cases.cpp)
foreach(program differential simulator_cases)
  target_link_libraries(${program} PRIVATE differential_device)
  target_compile_options(${program} PRIVATE -O1)
endforeach()

set(clpulse $<TARGET_FILE:clpulse_cli>)
if(CLPULSE_SANITIZE)
  set(seeds 25)
else()
  set(seeds 200)
endif()

# Each driver has seeds of its own.
clpulse_test(differential.pocl differential --every-option ${clpulse} 1 ${seeds})
clpulse_test(differential.strict differential 201 ${seeds} --
  env OPENCL_LAYERS=$<TARGET_FILE:layer_strict_driver> ${clpulse} run --)
set(first 1)
foreach(driver beignet on-demand needs-flush spin-wait bad-timestamps intel-gpu amd-gpu mesa reorder)
  math(EXPR first "${first} + 1000")
  clpulse_test(differential.${driver}
    differential --every-option ${clpulse} --simulate ${driver} ${first} ${seeds})
endforeach()

# The driver refuses commands of this program, which must stay free of races without them.
clpulse_test(differential.refusals differential --expect promises-after-flush --repeat 20 1200223 1
  -- ${clpulse} simulate mesa -- ${clpulse} check --)

# With one thread and no callbacks, nothing can order the two commands by luck.
if(NOT CLPULSE_SANITIZE)
  clpulse_test(differential.races differential --drop-dependency 95 --expect promises-after-flush
    --without threads --without callbacks 1 80 -- ${clpulse} check --)
endif()

# With no layer: these check the generator, and that a simulator leaves correct programs alone.
clpulse_test(differential.bare.pocl differential --expect specification 1 ${seeds})
foreach(driver needs-flush spin-wait bad-timestamps intel-gpu amd-gpu mesa reorder)
  clpulse_test(differential.bare.${driver}
    differential --expect specification 1 ${seeds} -- ${clpulse} simulate ${driver} --)
endforeach()

set(cases $<TARGET_FILE:simulator_cases>)
foreach(driver beignet on-demand spin-wait bad-timestamps intel-gpu amd-gpu mesa)
  clpulse_test(simulator.${driver} ${clpulse} simulate ${driver} -- ${cases} markers-wait barrier-holds)
endforeach()
clpulse_test(simulator.needs-flush ${clpulse} simulate needs-flush --
  ${cases} markers-wait barrier-holds markers-need-flush later-commands)
clpulse_test(simulator.stuck ${clpulse} simulate stuck -- ${cases} stuck-kernel)
clpulse_test(simulator.beignet-deferred ${clpulse} simulate stuck -- ${clpulse} simulate beignet --
  ${cases} deferred-returns)
clpulse_test(simulator.beignet-order ${clpulse} simulate stuck -- ${clpulse} simulate beignet --
  ${cases} gpu-order)
