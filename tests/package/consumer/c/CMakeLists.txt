# A project with no C++ compiler, which builds the installed example.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

find_package(clpulse 0.2 REQUIRED)
add_executable(consumer ${CMAKE_PREFIX_PATH}/share/doc/clpulse/examples/timed_kernel.c)
target_link_libraries(consumer PRIVATE clpulse::clpulse)
