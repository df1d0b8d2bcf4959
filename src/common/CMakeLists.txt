add_library(clpulse_common STATIC names.cpp)
target_include_directories(clpulse_common PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_include_directories(clpulse_common SYSTEM PUBLIC ${OpenCL_INCLUDE_DIRS})
target_link_libraries(clpulse_common PUBLIC fmt::fmt-header-only Threads::Threads)
