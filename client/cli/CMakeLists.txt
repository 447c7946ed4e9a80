find_package(CLI11 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(wary_cli ${sources})
target_link_libraries(wary_cli PUBLIC wary_client wary_plants PRIVATE yaml-cpp wary_warnings)

add_executable(wary main.cc)
target_compile_definitions(wary PRIVATE WARY_VERSION="${PROJECT_VERSION}")
target_link_libraries(wary PRIVATE wary_cli CLI11::CLI11 wary_warnings)
