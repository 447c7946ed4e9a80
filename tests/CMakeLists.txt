find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One test binary from every *_test.cc under a folder, linked to the given targets. The tests whose
# names start with Postgres are left to wary_add_cluster_test().
function(wary_add_tests name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*_test.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_FILTER -Postgres*
    PROPERTIES TIMEOUT 300)
endfunction()

# They run as one, so that they share a database server, and alone, because leases need the CPU.
function(wary_add_cluster_test name binary)
  add_test(NAME ${name} COMMAND ${binary} --gtest_filter=Postgres*)
  set_tests_properties(${name} PROPERTIES LABELS cluster RUN_SERIAL ON TIMEOUT 600)
endfunction()

wary_add_tests(core_tests core wary_oracle)
target_link_options(core_tests PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=_Znwm)
wary_add_tests(plants_tests plants wary_oracle)
add_subdirectory(benchmarks)
add_test(NAME Layers.RefuseAWrongDependency
  COMMAND ${CMAKE_COMMAND} -DDIR=${CMAKE_CURRENT_BINARY_DIR}/layered -DGENERATOR=${CMAKE_GENERATOR}
          -DCOMPILER=${CMAKE_CXX_COMPILER} -P ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.cmake)

find_program(WARY_PG_CONFIG pg_config REQUIRED)
execute_process(COMMAND ${WARY_PG_CONFIG} --bindir
  OUTPUT_VARIABLE postgres_dir OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_library(wary_test_support support/cluster.cc support/process.cc support/server_process.cc)
target_link_libraries(wary_test_support PUBLIC wary_client PRIVATE PostgreSQL::PostgreSQL)
target_compile_definitions(wary_test_support
  PUBLIC WARY_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  PRIVATE WARY_POSTGRES_DIR="${postgres_dir}"
          WARY_PROXY_CONFIG="${PROJECT_SOURCE_DIR}/docker/haproxy.cfg")
add_dependencies(wary_test_support wary-server)

wary_add_tests(integration_tests integration wary_test_support wary_stubs SQLite::SQLite3)
find_package(OpenSSL REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
wary_add_tests(server_tests server wary_sessions wary_test_support wary_plants OpenSSL::SSL yaml-cpp)
target_compile_definitions(server_tests PRIVATE WARY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/server/fixtures"
  WARY_UNPACKED_FIXTURES="${CMAKE_CURRENT_BINARY_DIR}" WARY_DOCKER_DIR="${PROJECT_SOURCE_DIR}/docker")
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/server/fixtures/format1.tar.xz
  DESTINATION ${CMAKE_CURRENT_BINARY_DIR})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS server/fixtures/format1.tar.xz)
add_executable(make_fixtures EXCLUDE_FROM_ALL server/fixtures/make_fixtures.cc)
target_link_libraries(make_fixtures PRIVATE wary_plants wary_test_support)

wary_add_cluster_test(Cluster.Store server_tests)
wary_add_tests(cluster_tests cluster wary_test_support)
add_dependencies(cluster_tests integration_tests)
wary_add_cluster_test(Cluster.Replicas cluster_tests)

# The C++ side of tests/python/scenario_test.py.
add_executable(driven_loop support/driven_loop.cc)
target_link_libraries(driven_loop PRIVATE wary_client)

# Too long for CTest: ./run endure.
add_executable(endurance_tests integration/endurance.cc integration/endurance_rebuild.cc)
target_link_libraries(endurance_tests PRIVATE GTest::gmock GTest::gtest_main wary_storage wary_test_support)

if(WARY_SANITIZE MATCHES fuzzer)
  foreach(subject config request snapshot)
    add_executable(${subject}_fuzzer fuzz/${subject}_fuzzer.cc)
    target_link_libraries(${subject}_fuzzer PRIVATE wary_sessions -fsanitize=fuzzer)
  endforeach()
  target_compile_definitions(snapshot_fuzzer PRIVATE WARY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/server/fixtures")
endif()

wary_add_tests(cli_tests cli wary_cli wary_test_support)
target_compile_definitions(cli_tests PRIVATE WARY_PLANTS_DIR="${PROJECT_SOURCE_DIR}/docs/plants")
add_dependencies(cli_tests wary wary-bench)

# The programs that the docs quote. tests/python/docs_test.py runs them.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/examples/*.cc)
foreach(source ${examples})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE wary::client)
endforeach()

add_subdirectory(python)
if(NOT WARY_SANITIZE)  # Another project could not link instrumented libraries.
  add_test(NAME Install.IsFoundByAnotherProject
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run ${PROJECT_BINARY_DIR} prefix)
endif()
