# The stored format, the stores and their leases.
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED GLOBAL)
find_package(SQLite3 REQUIRED GLOBAL)
find_package(ZLIB REQUIRED)

wary_layer(wary_storage . USES wary_ops PostgreSQL::PostgreSQL)
target_link_libraries(wary_storage PRIVATE OpenSSL::SSL SQLite::SQLite3 ZLIB::ZLIB)
