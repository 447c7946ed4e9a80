find_package(CLI11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(wary_oracle informed_control.cc lookahead_rigs.cc lqg.cc quadratic_program.cc
  recording.cc rigs.cc value_iteration.cc)
target_link_libraries(wary_oracle PUBLIC wary_plants)

add_library(wary_bench_table bench.cc paired.cc)
target_link_libraries(wary_bench_table PUBLIC wary_core Threads::Threads)

add_library(wary_trials library_backend.cc settings.cc trial.cc)
target_link_libraries(wary_trials PUBLIC wary_oracle wary_bench_table)

add_executable(wary-ablate ablate.cc ablation_cases.cc)
target_link_libraries(wary-ablate PRIVATE wary_trials CLI11::CLI11)

add_executable(wary-echo echo_server.cc)
target_link_libraries(wary-echo PRIVATE wary_proto wary_stubs)

file(GLOB suites CONFIGURE_DEPENDS *_suites.cc *timing.cc)
add_executable(wary-bench grpc_backend.cc main.cc ${suites})
target_link_libraries(wary-bench
  PRIVATE wary_trials wary_cli wary_test_support wary_sessions wary_stubs
          CLI11::CLI11)
set_source_files_properties(timing.cc PROPERTIES COMPILE_DEFINITIONS
  WARY_PYTHON_BASELINES="${CMAKE_CURRENT_SOURCE_DIR}/python_baselines.py")
add_dependencies(wary-bench wary wary-echo)

wary_add_tests(bench_tests . wary_bench_table)
add_test(NAME Pid.MeetsItsTargetsOnEightTruePlants COMMAND wary-bench pid --only=-40 --seeds=1 --jobs=1)
set_tests_properties(Pid.MeetsItsTargetsOnEightTruePlants PROPERTIES TIMEOUT 300
  PASS_REGULAR_EXPRESSION "geometric mean[^\n]*pass.*Targets missed, aims apart: 0")

# Built only on request, and where Highway is installed.
find_package(hwy CONFIG QUIET)
if(hwy_FOUND)
  add_executable(wary-kernels EXCLUDE_FROM_ALL kernels.cc)
  target_link_libraries(wary-kernels PRIVATE wary_core wary_core_headers hwy::hwy)
  set_target_properties(wary-kernels PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
endif()
