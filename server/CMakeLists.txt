find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PostgreSQL REQUIRED GLOBAL)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(SQLite3 REQUIRED GLOBAL)
find_package(ZLIB REQUIRED)

# Sessions and their storage, which know nothing of the network.
add_library(wary_sessions
  checkpointer.cc lease.cc log.cc long_calls.cc memory_limit.cc postgres_connection.cc
  postgres_lease.cc postgres_store.cc session.cc session_table.cc slot.cc snapshot.cc
  sqlite_store.cc step_feed.cc tenure.cc)
target_link_libraries(wary_sessions
  PUBLIC wary_proto PostgreSQL::PostgreSQL
  PRIVATE absl::flat_hash_set gRPC::gpr spdlog::spdlog SQLite::SQLite3 ZLIB::ZLIB wary_warnings)

add_executable(wary-server
  access.cc async_call.cc batch_call.cc main.cc metrics.cc server.cc service.cc step_calls.cc
  step_server.cc)
target_compile_definitions(wary-server PRIVATE WARY_VERSION="${PROJECT_VERSION}")
target_link_libraries(wary-server PRIVATE wary_sessions wary_stubs gRPC::grpc++_reflection
  CLI11::CLI11 OpenSSL::Crypto prometheus-cpp::pull wary_warnings)
