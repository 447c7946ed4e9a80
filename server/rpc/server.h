// Puts the server's parts together and runs them.

#ifndef WARY_SERVER_RPC_SERVER_H_
#define WARY_SERVER_RPC_SERVER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/ops/options.h"

namespace wary {

// Starts serving and calls `while_serving` with the address. When that returns, drains, ends the
// open calls and stores every session. Fails if it cannot start, or if a session was not stored.
absl::Status RunServer(const ServerOptions& options,
                       absl::FunctionRef<void(const std::string& address)> while_serving);

}  // namespace wary

#endif  // WARY_SERVER_RPC_SERVER_H_
