add_subdirectory(common)
add_subdirectory(os)
add_subdirectory(poller)
add_subdirectory(core)
add_subdirectory(workarounds)
add_subdirectory(check)
add_subdirectory(report)
add_subdirectory(analysis)
add_subdirectory(layer)
add_subdirectory(doctor)
add_subdirectory(runtime)
add_subdirectory(cache)
add_subdirectory(tune)
add_subdirectory(c_api)

# A callback's path crosses these parts. Optimized as one, it touches fewer pages, which are cold
# after a long command. The library's own parts stay out, because GCC would stop exporting their
# vtables. Test builds do without, since each of their many links would be slow.
if(PROJECT_IS_TOP_LEVEL AND NOT CLPULSE_BUILD_TESTS AND NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT has_lto LANGUAGES CXX)
  if(has_lto)
    set_target_properties(clpulse_os clpulse_poller clpulse_core clpulse_workarounds clpulse_layer
      PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
    target_link_options(clpulse_os INTERFACE $<$<CONFIG:Release>:-flto=auto>)
  endif()
endif()

# libclpulse: the runtime and the tuner behind the public headers.
add_library(clpulse SHARED)
add_library(clpulse::clpulse ALIAS clpulse)
target_link_libraries(clpulse PUBLIC OpenCL::OpenCL Threads::Threads PRIVATE clpulse_runtime)
target_link_libraries(clpulse PRIVATE clpulse_cache clpulse_tune clpulse_c_api)
target_include_directories(clpulse PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(clpulse PUBLIC cxx_std_20)
# nodelete: the completion thread may outlive a dlclose.
target_link_options(clpulse PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
target_link_options(clpulse PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/clpulse.map)
set_property(TARGET clpulse PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/clpulse.map)
set_target_properties(clpulse PROPERTIES SOVERSION 1)
if(NOT SKBUILD)  # A wheel cannot hold links, and would get a copy for each name.
  set_target_properties(clpulse PROPERTIES VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH})
endif()

add_subdirectory(cli)
