find_package(CLI11 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_file(CHART_JS chart.min.js PATH_SUFFIXES share/javascript/chart.js REQUIRED)

# A report carries its own plotting library, so both are built into the program.
file(READ report.html report_page)
file(READ ${CHART_JS} chart_library)
configure_file(report_assets.cc.in report_assets.cc @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.html ${CHART_JS})

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main.cc$")
add_library(wary_cli ${sources} ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cc)
target_link_libraries(wary_cli PUBLIC wary_client wary_plants
  PRIVATE yaml-cpp ${CSV_LIBRARY} ${UTF8PROC_LIBRARY} wary_warnings)

add_executable(wary main.cc)
target_compile_definitions(wary PRIVATE WARY_VERSION="${PROJECT_VERSION}")
target_link_libraries(wary PRIVATE wary_cli CLI11::CLI11 wary_warnings)
