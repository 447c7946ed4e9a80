#include "server/rpc/access.h"

#include <arpa/inet.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_context.h>
#include <openssl/crypto.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status_macros.h"
#include "proto/files.h"
#include "proto/transport.h"

namespace wary {
namespace {

constexpr absl::string_view kUnixPrefix = "unix:";
constexpr std::size_t kMinTokenBytes = 16;

absl::StatusOr<bool> IsLoopback(const char* flag, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  unsigned port = 0;
  if (colon == 0 || colon == std::string::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        flag, " is \"", address, "\", but it must be HOST:PORT, with a port from 0 to 65535"));
  }
  const std::string host = address.substr(0, colon);
  in_addr numeric{};
  return host == "localhost" || host == "[::1]" ||
         (absl::StartsWith(host, "127.") && inet_pton(AF_INET, host.c_str(), &numeric) == 1);
}

// gRPC would silently unlink a socket on which another server is listening.
absl::Status CheckSocketIsFree(absl::string_view path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const bool taken = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0;
  close(probe);
  if (!taken) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("cannot listen on ", path, ": it is already in use"));
}

absl::Status CheckAddresses(const AccessOptions& options, bool has_token) {
  if (!options.metrics_listen.empty()) {
    WARY_ASSIGN_OR_RETURN(const bool local, IsLoopback("--metrics_listen", options.metrics_listen));
    if (!local && !options.public_metrics) {
      return absl::InvalidArgumentError(
          "metrics are plain HTTP with no token: an address beyond loopback needs "
          "--public_metrics");
    }
  }
  if (absl::StartsWith(options.listen, kUnixPrefix)) {
    return CheckSocketIsFree(absl::StripPrefix(options.listen, kUnixPrefix));
  }
  WARY_ASSIGN_OR_RETURN(const bool local, IsLoopback("--listen", options.listen));
  const bool guarded = !options.tls_cert.empty() && (has_token || !options.tls_client_ca.empty());
  if (local || guarded || options.insecure) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      options.listen,
      " is beyond loopback, so it needs TLS (--tls_cert and --tls_key) with a token (--token_file "
      "or WARY_TOKEN) or client certificates (--tls_client_ca), or else --insecure"));
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> Credentials(const AccessOptions& options) {
  if (options.tls_cert.empty() && options.tls_key.empty() && options.tls_client_ca.empty()) {
    return grpc::InsecureServerCredentials();
  }
  if (options.tls_cert.empty() || options.tls_key.empty()) {
    return absl::InvalidArgumentError("TLS needs both --tls_cert and --tls_key");
  }
  grpc::SslServerCredentialsOptions tls(
      options.tls_client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                    : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  auto& pair = tls.pem_key_cert_pairs.emplace_back();
  WARY_ASSIGN_OR_RETURN(pair.cert_chain, ReadPem(options.tls_cert));
  WARY_ASSIGN_OR_RETURN(pair.private_key, ReadPem(options.tls_key));
  WARY_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(options.tls_client_ca));
  return grpc::SslServerCredentials(tls);
}

}  // namespace

absl::StatusOr<Access> Access::Create(const AccessOptions& options) {
  Access access;
  WARY_ASSIGN_OR_RETURN(access.token_, ReadToken(options.token_file));
  if (!access.token_.empty() && access.token_.size() < kMinTokenBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the token must have at least ", kMinTokenBytes,
                                                   " characters; try `openssl rand -hex 32`"));
  }
  WARY_RETURN_IF_ERROR(CheckAddresses(options, !access.token_.empty()));
  WARY_ASSIGN_OR_RETURN(access.credentials_, Credentials(options));
  // "localhost" is two addresses, and gRPC is content with one: two servers could share the port.
  absl::string_view port = options.listen;
  access.address_ =
      absl::ConsumePrefix(&port, "localhost:") ? absl::StrCat("127.0.0.1:", port) : options.listen;
  return access;
}

absl::Status Access::Authorize(const grpc::ServerContext& context) const {
  if (token_.empty()) return absl::OkStatus();
  const auto found = context.client_metadata().find(kAuthorizationKey);
  if (found == context.client_metadata().end()) {
    return absl::UnauthenticatedError("this server needs a token: `authorization: Bearer TOKEN`");
  }
  constexpr absl::string_view kScheme = "Bearer ";
  const absl::string_view given(found->second.data(), found->second.size());
  if (given.size() != kScheme.size() + token_.size() ||
      !absl::StartsWithIgnoreCase(given, kScheme) ||
      CRYPTO_memcmp(given.data() + kScheme.size(), token_.data(), token_.size()) != 0) {
    return absl::UnauthenticatedError("the bearer token is wrong");
  }
  return absl::OkStatus();
}

std::string WithPort(const std::string& address, int port) {
  if (absl::StartsWith(address, kUnixPrefix)) return address;
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace wary
