add_library(wary_client channels.cc client.cc control_loop.cc)
target_link_libraries(wary_client PUBLIC wary_proto absl::time PRIVATE wary_stubs wary_warnings)
wary_offer(wary_client client proto core core/base)
