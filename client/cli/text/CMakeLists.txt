find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

wary_layer(wary_cli_text . USES wary_core)
target_link_libraries(wary_cli_text PRIVATE ${UTF8PROC_LIBRARY})
