# The process's own affairs: options, clock, logs and memory.
find_package(spdlog CONFIG REQUIRED)

add_library(wary_ops log.cc memory_limit.cc)
target_link_libraries(wary_ops PUBLIC wary_proto PRIVATE gRPC::gpr spdlog::spdlog wary_warnings)
