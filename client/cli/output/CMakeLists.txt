find_file(CHART_JS chart.min.js PATH_SUFFIXES share/javascript/chart.js REQUIRED)

# A report carries its own plotting library, so both are built into the program.
file(READ report.html report_page)
file(READ ${CHART_JS} chart_library)
configure_file(report_assets.cc.in report_assets.cc @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report.html ${CHART_JS})

wary_layer(wary_cli_output . USES wary_cli_text wary_client wary_plants)
target_sources(wary_cli_output PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/report_assets.cc)
