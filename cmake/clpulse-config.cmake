# find_package(clpulse) gives clpulse::clpulse, the library, and clpulse::cli, the command.

include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/clpulse-targets.cmake")
