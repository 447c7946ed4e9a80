find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

# One test binary from every *_test.cc in a folder, linked to the given targets.
function(wary_add_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

wary_add_tests(core_tests core wary_core)
wary_add_tests(plants_tests plants wary_oracle)
add_subdirectory(benchmarks)

add_library(wary_test_support support/server_process.cc)
target_link_libraries(wary_test_support PUBLIC wary_client)
target_compile_definitions(wary_test_support
  PUBLIC WARY_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(wary_test_support wary-server)

wary_add_tests(integration_tests integration wary_test_support wary_stubs SQLite::SQLite3)
