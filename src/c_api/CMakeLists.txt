clpulse_add_part(c_api OBJECT errors.cpp events.cpp handles.cpp ports.cpp programs.cpp spaces.cpp
  tuner.cpp)
target_link_libraries(clpulse_c_api PUBLIC clpulse_tune)
# It only passes arguments on, and the optimizer would double the time to build it.
if(NOT CLPULSE_SANITIZE)
  target_compile_options(clpulse_c_api PRIVATE -Og)
endif()
