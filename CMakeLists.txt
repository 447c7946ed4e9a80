cmake_minimum_required(VERSION 3.25)
project(wary VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# -O3 compiles far slower and runs no faster on these small matrices.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

option(WARY_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})

find_package(absl CONFIG REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED)

# Linked by every product target, and by no test.
add_library(wary_warnings INTERFACE)
target_compile_options(wary_warnings INTERFACE -Wall -Wextra -Wshadow -Werror)

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(server)
add_subdirectory(client)
add_subdirectory(client/plants)
add_subdirectory(client/cli)

if(WARY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
