// What the server and the client must agree on about gRPC itself.

#ifndef WARY_PROTO_TRANSPORT_H_
#define WARY_PROTO_TRANSPORT_H_

#include <grpc/grpc.h>
#include <grpcpp/support/status.h>

#include <array>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"

namespace wary {

// Each side pings a silent peer and drops a dead one. The timeout is long because a gRPC client
// that is waiting for its plant looks at its socket only every five seconds.
inline constexpr std::array<std::pair<const char*, int>, 5> kKeepalive = {{
    {GRPC_ARG_KEEPALIVE_TIME_MS, 10'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000},
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1'000},
}};

inline constexpr const char* kAuthorizationKey = "authorization";
// Carries a call's session id for a proxy to route on. gRPC encodes a binary value, so any id fits.
inline constexpr const char* kRoutingKey = "wary-session-bin";

// Debian's Abseil has this debugging aid on, which puts one global lock around all of gRPC's.
inline void TurnOffDeadlockDetection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

inline grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

inline absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace wary

#endif  // WARY_PROTO_TRANSPORT_H_
