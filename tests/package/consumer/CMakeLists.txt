# A project of someone else's. scripts/check-package builds a copy of it outside the checkout.
cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(CLPULSE_URL)
  include(FetchContent)
  FetchContent_Declare(clpulse GIT_REPOSITORY ${CLPULSE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(clpulse)
else()
  find_package(clpulse 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE clpulse::clpulse)
target_compile_options(consumer PRIVATE -Wall -Wextra -Werror)

enable_testing()
add_test(NAME alone COMMAND consumer)
add_test(NAME under_the_layer COMMAND clpulse::cli run --check -- $<TARGET_FILE:consumer>)
