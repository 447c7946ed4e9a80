find_package(yaml-cpp CONFIG REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(CSV_INCLUDE_DIR csv.h REQUIRED)

wary_layer(wary_cli_formats . USES wary_cli_text wary_plants wary_proto)
target_include_directories(wary_cli_formats SYSTEM PUBLIC ${CSV_INCLUDE_DIR})
target_link_libraries(wary_cli_formats PRIVATE absl::time ${YAML_CPP_LIBRARIES} ${CSV_LIBRARY})
