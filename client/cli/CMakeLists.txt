add_subdirectory(text)
add_subdirectory(formats)
add_subdirectory(output)
add_subdirectory(commands)

find_package(CLI11 CONFIG REQUIRED)
add_executable(wary main.cc)
target_compile_definitions(wary PRIVATE WARY_VERSION="${PROJECT_VERSION}")
target_link_libraries(wary PRIVATE wary_cli CLI11::CLI11 wary_warnings)
