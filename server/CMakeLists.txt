# Each folder may use those before it.
add_subdirectory(ops)
add_subdirectory(storage)
add_subdirectory(sessions)
add_subdirectory(rpc)

find_package(CLI11 CONFIG REQUIRED)
add_executable(wary-server main.cc)
target_compile_definitions(wary-server PRIVATE WARY_VERSION="${PROJECT_VERSION}")
target_link_libraries(wary-server PRIVATE wary_rpc CLI11::CLI11 wary_warnings)
