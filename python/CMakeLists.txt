# The package as a wheel has it, made of links, so that PYTHONPATH=BUILD/python imports this build.
set(package ${CMAKE_CURRENT_BINARY_DIR}/clpulse)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS clpulse/*.py clpulse/py.typed)
foreach(target IN LISTS modules CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(GET target FILENAME name)
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()
