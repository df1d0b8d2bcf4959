add_library(clpulse_rig STATIC rig.cpp)
target_link_libraries(clpulse_rig PUBLIC clpulse_os OpenCL::OpenCL)

# A program of its own, so that the command runs where no loader is installed.
add_executable(clpulse_probe delivery.cpp callback_threads.cpp transparency.cpp main.cpp timestamps.cpp)
target_link_libraries(clpulse_probe PRIVATE clpulse_rig ${CMAKE_DL_LIBS})
target_compile_options(clpulse_probe PRIVATE -O0)
set_target_properties(clpulse_probe PROPERTIES OUTPUT_NAME clpulse-probe
  RUNTIME_OUTPUT_DIRECTORY ${CLPULSE_PRIVATE_OUTPUT_DIRECTORY}
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
