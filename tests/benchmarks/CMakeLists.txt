find_package(CLI11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(wary_oracle value_iteration.cc)
target_link_libraries(wary_oracle PUBLIC wary_plants)

add_executable(wary-echo echo_server.cc)
target_link_libraries(wary-echo PRIVATE wary_stubs)

file(GLOB suites CONFIGURE_DEPENDS *_suites.cc)
add_executable(wary-bench bench.cc grpc_backend.cc library_backend.cc main.cc trial.cc ${suites})
target_link_libraries(wary-bench
  PRIVATE wary_oracle wary_cli wary_test_support CLI11::CLI11 Threads::Threads)
add_dependencies(wary-bench wary-echo)
