# The process's own affairs: options, clock, logs and memory.
find_package(spdlog CONFIG REQUIRED)

wary_layer(wary_ops . USES wary_proto)
target_link_libraries(wary_ops PRIVATE gRPC::gpr spdlog::spdlog)
if(TARGET absl::log_initialize)
  target_link_libraries(wary_ops PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()
