# The gRPC services, access to them, and their metrics.
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)

add_library(wary_rpc
  access.cc async_call.cc batch_call.cc metrics.cc server.cc service.cc step_calls.cc
  step_server.cc)
target_link_libraries(wary_rpc
  PUBLIC wary_sessions
  PRIVATE wary_stubs gRPC::grpc++_reflection OpenSSL::Crypto prometheus-cpp::pull wary_warnings)
