find_package(SQLite3 3.25 REQUIRED)
find_path(CLPULSE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(CLPULSE_XXHASH_LIBRARY xxhash REQUIRED)
find_path(CLPULSE_PROTOZERO_INCLUDE_DIR protozero/varint.hpp REQUIRED)

# Apart from the rest, because the command uses it with no OpenCL loader.
clpulse_add_part(store STATIC database.cpp file.cpp key.cpp store.cpp store_tunings.cpp
  tuning_file.cpp)
target_include_directories(clpulse_store SYSTEM PRIVATE ${CLPULSE_XXHASH_INCLUDE_DIR})
target_link_libraries(clpulse_store PUBLIC clpulse_os
  PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json ${CLPULSE_XXHASH_LIBRARY})

clpulse_add_part(cache OBJECT execution_profile.cpp includes.cpp profiler.cpp program_build.cpp
  program_cache.cpp program_key.cpp program_origin.cpp)
target_include_directories(clpulse_cache SYSTEM PRIVATE ${CLPULSE_PROTOZERO_INCLUDE_DIR})
target_link_libraries(clpulse_cache PUBLIC clpulse_runtime clpulse_store)
