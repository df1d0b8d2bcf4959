find_package(SQLite3 3.25 REQUIRED)
find_path(CLPULSE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(CLPULSE_XXHASH_LIBRARY xxhash REQUIRED)

add_library(clpulse_store STATIC database.cpp file.cpp key.cpp store.cpp)
target_include_directories(clpulse_store SYSTEM PRIVATE ${CLPULSE_XXHASH_INCLUDE_DIR})
target_link_libraries(clpulse_store PUBLIC clpulse_common
  PRIVATE SQLite::SQLite3 ${CLPULSE_XXHASH_LIBRARY})
set_target_properties(clpulse_store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
