# The core and its tests alone, for a platform that has only Eigen and Abseil.
cmake_minimum_required(VERSION 3.25)
project(wary_core_tests LANGUAGES C CXX)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(WARY_CLIENT OFF CACHE BOOL "")
add_subdirectory(${root} wary)
add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)

file(GLOB plants CONFIGURE_DEPENDS ${root}/client/plants/*.cc)
add_library(oracle ${plants} ${root}/tests/benchmarks/value_iteration.cc)
target_link_libraries(oracle PUBLIC wary::core)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS ${root}/tests/core/*_test.cc)
add_executable(core_tests ${tests})
target_link_libraries(core_tests PRIVATE oracle gmock gtest_main)
target_link_options(core_tests PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=_Znwm)
set_target_properties(oracle core_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
