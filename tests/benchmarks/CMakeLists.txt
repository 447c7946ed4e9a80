add_library(wary_oracle value_iteration.cc)
target_link_libraries(wary_oracle PUBLIC wary_plants)

find_package(CLI11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
add_executable(wary-bench EXCLUDE_FROM_ALL
  bench.cc library_backend.cc linear_suites.cc main.cc nonlinear_suites.cc rig_suites.cc trial.cc)
target_link_libraries(wary-bench PRIVATE wary_oracle CLI11::CLI11 Threads::Threads)
