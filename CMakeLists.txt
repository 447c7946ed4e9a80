cmake_minimum_required(VERSION 3.25)
project(wary VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT PROJECT_IS_TOP_LEVEL)
  # The build type is the other project's. If it has none, Eigen must still be optimised.
  add_compile_options("$<$<CONFIG:>:-O2;-DNDEBUG>")
elseif(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# -O3 compiles far slower and runs no faster on these small matrices.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Most of a file's time goes on Eigen and gRPC, so compiling files together is three times faster.
# The price is that names in a target's unnamed namespaces must differ.
option(WARY_UNITY "Compile each target's files in batches" ON)
set(CMAKE_UNITY_BUILD ${WARY_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

include(CMakeDependentOption)
option(WARY_CLIENT "Build the client library, which needs gRPC" ON)
cmake_dependent_option(WARY_PROGRAMS "Build wary-server and wary" ${PROJECT_IS_TOP_LEVEL}
  WARY_CLIENT OFF)
cmake_dependent_option(WARY_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL}
  WARY_PROGRAMS OFF)
set(WARY_SANITIZE "" CACHE STRING "The value for -fsanitize, such as address,undefined or thread")
if(WARY_SANITIZE)
  # NDEBUG stays, because it changes the layout of types shared with Debian's gRPC and Abseil.
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG -D_GLIBCXX_ASSERTIONS")
  add_compile_options(-fsanitize=${WARY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WARY_SANITIZE})
  if(WARY_SANITIZE MATCHES fuzzer)  # Tracing every loop's comparison would halve the speed.
    add_compile_options(-fno-sanitize-coverage=trace-cmp)
  endif()
endif()

find_package(absl CONFIG REQUIRED)
# Asked for a version, Eigen accepts only the same major one.
find_package(Eigen3 CONFIG REQUIRED)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "Wary needs Eigen 3.4 or later, and found ${Eigen3_VERSION} in ${Eigen3_DIR}")
endif()

# Left alone, Eigen aligns and allocates by the widest vectors of each file's own -m flags. Its code
# and its matrices pass between Wary and the program that links it, so both must use one rule.
set(WARY_EIGEN_ALIGNMENT 64 CACHE STRING "Of Eigen's heap, in bytes: 64 suits every processor")
add_library(wary_eigen INTERFACE)
target_link_libraries(wary_eigen INTERFACE Eigen3::Eigen)
target_compile_definitions(wary_eigen
  INTERFACE EIGEN_MAX_ALIGN_BYTES=${WARY_EIGEN_ALIGNMENT} EIGEN_MAX_STATIC_ALIGN_BYTES=16)

# Linked by every product target, and by no test.
add_library(wary_warnings INTERFACE)
option(WARY_WERROR "Treat warnings as errors, as CI does" OFF)
# Instrumented code draws false warnings.
if(PROJECT_IS_TOP_LEVEL AND NOT WARY_SANITIZE)
  target_compile_options(wary_warnings INTERFACE -Wall -Wextra -Wshadow $<$<BOOL:${WARY_WERROR}>:-Werror>)
endif()

include(layers.cmake)
add_subdirectory(core)
add_library(wary::core ALIAS wary_core)
if(WARY_CLIENT)
  add_subdirectory(proto)
  add_subdirectory(client)
  add_library(wary::client ALIAS wary_client)
endif()
if(WARY_PROGRAMS)
  add_subdirectory(server)
  add_subdirectory(client/plants)
  add_subdirectory(client/cli)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(install.cmake)
endif()

if(WARY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
