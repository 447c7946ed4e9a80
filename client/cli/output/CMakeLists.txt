find_file(CHART_JS chart.min.js PATH_SUFFIXES share/javascript/chart.js REQUIRED)

# A report carries its own plotting library, so that is built into the program with the templates.
foreach(file report.html report_charts.js report_sections.js policy_header.h.in ${CHART_JS})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(READ report.html report_page)
file(READ report_charts.js report_charts)
file(READ report_sections.js report_sections)
file(READ policy_header.h.in policy_header)
file(READ ${CHART_JS} chart_library)
configure_file(assets.cc.in assets.cc @ONLY)

wary_layer(wary_cli_output . USES wary_cli_design wary_cli_text wary_client wary_plants)
target_sources(wary_cli_output PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cc)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/assets.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
