# Settings shared by our own targets. None of them reaches a project that embeds clpulse.

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# The build tree has the shape of an install, so that the command finds its parts in both.
file(RELATIVE_PATH CLPULSE_BIN_TO_LIB "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CLPULSE_PRIVATE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/clpulse")

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
  -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # At -O3 it misreads std::string's operator+ (GCC bug 105329).
endif()
if(CLPULSE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
if(CLPULSE_BUILD_TESTS AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC collects its garbage later, which saves about a tenth of the build's time.
  add_compile_options(-pipe --param=ggc-min-heapsize=1000000)
endif()
if(CLPULSE_BUILD_TESTS)
  add_compile_definitions(CLPULSE_CHECK_INVARIANTS)
endif()
if(CLPULSE_SANITIZE)
  add_compile_options(-fsanitize=${CLPULSE_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CLPULSE_SANITIZE})
endif()

# Target 300 gives every dispatch slot its type. The old entry points serve 1.1 and 1.2 drivers.
add_compile_definitions(CL_TARGET_OPENCL_VERSION=300
  CL_USE_DEPRECATED_OPENCL_1_0_APIS CL_USE_DEPRECATED_OPENCL_1_1_APIS
  CL_USE_DEPRECATED_OPENCL_1_2_APIS CL_USE_DEPRECATED_OPENCL_2_2_APIS)

# For programs that include opencl.hpp: one configuration, since its inline functions must agree.
add_library(clpulse_clhpp INTERFACE)
target_compile_definitions(clpulse_clhpp INTERFACE CL_HPP_ENABLE_EXCEPTIONS
  CL_HPP_TARGET_OPENCL_VERSION=120 CL_HPP_MINIMUM_OPENCL_VERSION=110)
target_link_libraries(clpulse_clhpp INTERFACE OpenCL::OpenCL Threads::Threads)

# clpulse_add_part(NAME STATIC|OBJECT SOURCE...): the library clpulse_NAME. It is one translation
# unit, because the headers cost more than the code, and so that its small functions inline.
function(clpulse_add_part name)
  add_library(clpulse_${name} ${ARGN})
  set_target_properties(clpulse_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# clpulse_add_layer(NAME SOURCE...): a module for OPENCL_LAYERS. It is loaded into other people's
# processes, so it exports only the loader's entry points, brings its own hidden C++ runtime, and is
# never unloaded from under its threads. One translation unit lets the hooks inline.
function(clpulse_add_layer name)
  set(exports ${PROJECT_SOURCE_DIR}/src/os/layer_exports.map)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE clpulse_os ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete
    LINKER:--gc-sections LINKER:--as-needed)
  if(NOT CLPULSE_SANITIZE)  # The sanitizers intercept the shared runtime.
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc LINKER:--no-undefined)
  endif()
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports}
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()
