add_library(clpulse_os STATIC child.cpp layer_entry.cpp message.cpp variables.cpp)
target_link_libraries(clpulse_os PUBLIC clpulse_common ${CMAKE_DL_LIBS})
set_target_properties(clpulse_os PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
