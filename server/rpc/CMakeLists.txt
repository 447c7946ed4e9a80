# The gRPC services, access to them, and their metrics.
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

wary_layer(wary_rpc . USES wary_sessions)
target_link_libraries(wary_rpc
  PRIVATE wary_stubs gRPC::grpc++_reflection OpenSSL::Crypto prometheus-cpp::pull)
