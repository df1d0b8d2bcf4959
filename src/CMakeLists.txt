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
