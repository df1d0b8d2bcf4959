cmake_minimum_required(VERSION 3.22)

file(STRINGS include/clpulse/version.h version REGEX "^#define CLPULSE_VERSION_[A-Z]+ [0-9]+$")
list(TRANSFORM version REPLACE "[^0-9]" "")
list(JOIN version . version)
project(clpulse VERSION ${version} LANGUAGES C CXX
  DESCRIPTION "OpenCL events that work on every driver")

option(CLPULSE_BUILD_TESTS "Build the tests (needs Catch2 and RapidCheck)" OFF)
option(CLPULSE_BUILD_EXTRAS "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(CLPULSE_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(CLPULSE_WARNINGS_AS_ERRORS "Make compiler warnings errors" OFF)
set(CLPULSE_SANITIZE "" CACHE STRING "The value of -fsanitize=, or empty")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(src)
add_subdirectory(repro)
add_subdirectory(python)

if(CLPULSE_BUILD_EXTRAS)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()

if(CLPULSE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(CLPULSE_INSTALL)
  include(cmake/Install.cmake)
endif()
