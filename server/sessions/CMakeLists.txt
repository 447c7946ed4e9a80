# Sessions in memory, and when they are saved. They know nothing of the network.
add_library(wary_sessions
  checkpointer.cc long_calls.cc session.cc session_table.cc slot.cc step_feed.cc tenure.cc)
target_link_libraries(wary_sessions PUBLIC wary_storage PRIVATE absl::flat_hash_set wary_warnings)
