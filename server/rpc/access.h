// Who may reach the server: its address, TLS, client certificates and the bearer token.

#ifndef WARY_SERVER_RPC_ACCESS_H_
#define WARY_SERVER_RPC_ACCESS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/ops/options.h"

namespace grpc {
class ServerContext;
class ServerCredentials;
}  // namespace grpc

namespace wary {

// Immutable, and so thread-safe.
class Access {
 public:
  // Fails on a malformed address, an unreadable secret, or an unprotected address beyond loopback.
  static absl::StatusOr<Access> Create(const AccessOptions& options);

  const std::string& address() const { return address_; }
  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }

  // UNAUTHENTICATED unless the call carries the token, where one is set.
  absl::Status Authorize(const grpc::ServerContext& context) const;

 private:
  std::string address_;
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::string token_;
};

// The address with its port replaced. A Unix socket has none.
std::string WithPort(const std::string& address, int port);

}  // namespace wary

#endif  // WARY_SERVER_RPC_ACCESS_H_
