# The installed tree, and the packages made of it. Its parts find each other by relative paths, so
# it can be moved.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clpulse)

install(TARGETS clpulse_layer clpulse_repro LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
# What only the command loads or starts.
install(TARGETS clpulse_probe clpulse_simulate DESTINATION ${CMAKE_INSTALL_LIBDIR}/clpulse)

if(SKBUILD)  # The Python wheel needs only what runs.
  install(TARGETS clpulse clpulse_cli LIBRARY NAMELINK_SKIP)
  return()
endif()

install(TARGETS clpulse clpulse_cli EXPORT clpulse)
install(DIRECTORY include/clpulse TYPE INCLUDE)
install(FILES docs/clpulse.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES src/cli/completion.bash RENAME clpulse
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC
  FILES_MATCHING REGEX "[.](md|svg|c|cpp|py)$" PATTERN __pycache__ EXCLUDE)

install(EXPORT clpulse NAMESPACE clpulse:: FILE clpulse-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clpulse-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/clpulse-config.cmake ${PROJECT_BINARY_DIR}/clpulse-config-version.cmake
  DESTINATION ${package_folder})

file(RELATIVE_PATH CLPULSE_LIB_TO_INCLUDE
  "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/clpulse.pc.in clpulse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/clpulse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_VENDOR "The clpulse project")
  set(CPACK_PACKAGE_CONTACT "${CPACK_PACKAGE_VENDOR}")
  set(CPACK_PACKAGE_DESCRIPTION "A drop-in OpenCL layer, a C++ library and test tools.")
  set(CPACK_PACKAGE_FILE_NAME clpulse-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "${PROJECT_SOURCE_DIR}/build/")
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ocl-icd-opencl-dev | opencl-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "pocl-opencl-icd | opencl-icd")
  include(CPack)
endif()
