# Sessions in memory, and when they are saved. They know nothing of the network.
wary_layer(wary_sessions . USES wary_storage)
find_package(ZLIB REQUIRED)
target_link_libraries(wary_sessions PRIVATE absl::flat_hash_set ZLIB::ZLIB)
