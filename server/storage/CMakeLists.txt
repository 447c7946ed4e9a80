# The stored format, the stores and their leases.
find_package(PostgreSQL REQUIRED GLOBAL)
find_package(SQLite3 REQUIRED GLOBAL)
find_package(ZLIB REQUIRED)

add_library(wary_storage
  lease.cc postgres_connection.cc postgres_lease.cc postgres_store.cc snapshot.cc sqlite_store.cc)
target_link_libraries(wary_storage
  PUBLIC wary_ops PostgreSQL::PostgreSQL PRIVATE SQLite::SQLite3 ZLIB::ZLIB wary_warnings)
