// Bounds the streams that are open to anyone: health watches and reflection. They need no token,
// and each keeps one of the threads that the management calls run on.

#ifndef WARY_SERVER_RPC_OPEN_STREAMS_H_
#define WARY_SERVER_RPC_OPEN_STREAMS_H_

#include <grpcpp/server_builder.h>

#include <cstddef>

namespace wary {

// One too many cancels the oldest, so that idle ones cannot lock out their own kind either.
void LimitOpenStreams(std::size_t limit, grpc::ServerBuilder& builder);

}  // namespace wary

#endif  // WARY_SERVER_RPC_OPEN_STREAMS_H_
