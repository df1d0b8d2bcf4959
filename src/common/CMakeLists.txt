add_library(clpulse_common STATIC child.cpp layer_entry.cpp message.cpp names.cpp variables.cpp)
target_include_directories(clpulse_common PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_include_directories(clpulse_common SYSTEM PUBLIC ${OpenCL_INCLUDE_DIRS})
# One translation unit, because fmt's header costs more than these files.
set_target_properties(clpulse_common PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(clpulse_common PUBLIC fmt::fmt-header-only Threads::Threads)
