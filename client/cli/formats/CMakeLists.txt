find_package(yaml-cpp CONFIG REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

wary_layer(wary_cli_formats . USES wary_cli_text wary_plants wary_proto)
target_link_libraries(wary_cli_formats PRIVATE absl::time yaml-cpp ${CSV_LIBRARY})
