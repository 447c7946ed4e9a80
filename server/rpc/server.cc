#include "server/rpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "core/base/status_macros.h"
#include "proto/transport.h"
#include "server/ops/log.h"
#include "server/rpc/health.h"
#include "server/rpc/open_streams.h"
#include "server/rpc/step_server.h"

namespace wary {
namespace {

// Streams never end by themselves, so they are cancelled once other calls have had this long.
constexpr std::chrono::milliseconds kShutdownGrace(100);
constexpr int kMaxBlockingCalls = 4096;
constexpr int kMaxOpenStreams = kMaxBlockingCalls / 4;

absl::StatusOr<std::unique_ptr<Store>> OpenStore(const ServerOptions& options) {
  if (!options.store.empty()) {
    return OpenPostgresStore(options.store, FromSeconds(options.lease_seconds));
  }
  if (options.data_dir.empty()) return absl::InvalidArgumentError("--data_dir is required");
  return OpenSqliteStore(options.data_dir);
}

void Configure(grpc::ServerBuilder& builder) {
  for (const auto& [name, value] : kKeepalive) builder.AddChannelArgument(name, value);
  // Otherwise a second server would silently share the port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxBlockingCalls));
  LimitOpenStreams(kMaxOpenStreams, builder);
}

absl::Status Serve(const ServerOptions& options, const Access& access, SessionTable& table,
                   absl::FunctionRef<void(const std::string&)> while_serving) {
  Metrics metrics(table);
  if (const std::string& address = options.access.metrics_listen; !address.empty()) {
    WARY_ASSIGN_OR_RETURN(const int port, metrics.Expose(address));
    Log(Level::kInfo, "metrics_listening", {{"address", WithPort(address, port)}});
  }
  std::atomic<bool> draining = false;
  Health health([&] { return !draining && table.checkpointer().storage_works(); });
  Routing routing([&] { return !draining && table.lease().Runs(); });
  Service service(table, access, metrics);

  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder);
  int port = 0;
  builder.AddListeningPort(access.address(), access.credentials(), &port);
  builder.RegisterService(&service).RegisterService(&health).RegisterService(&routing);
  StepServer steps(service, table, access, metrics, builder);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) {
    return absl::UnavailableError(absl::StrCat(
        "cannot listen on ", options.access.listen,
        ": the port is already in use, or the address is not this machine's",
        options.access.tls_cert.empty() ? "" : ", or the TLS key does not fit the certificate"));
  }
  steps.Start();
  const std::jthread checkpointer(
      [&](const std::stop_token& stop) { table.checkpointer().Run(stop); });
  const std::jthread opener([&](const std::stop_token& stop) { table.OpenAhead(stop); });

  const std::string address = WithPort(options.access.listen, port);
  // The URL may hold a password.
  Log(Level::kInfo, "listening",
      {{"address", address},
       options.store.empty() ? std::pair("data_dir", options.data_dir)
                             : std::pair("store", std::string("postgresql"))});
  while_serving(address);

  draining = true;
  Log(Level::kInfo, "draining");
  steps.Drain(FromSeconds(options.drain_seconds));
  server->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  steps.Stop();
  return absl::OkStatus();
}

}  // namespace

absl::Status RunServer(const ServerOptions& options,
                       absl::FunctionRef<void(const std::string& address)> while_serving) {
  WARY_ASSIGN_OR_RETURN(const Access access, Access::Create(options.access));
  WARY_ASSIGN_OR_RETURN(auto store, OpenStore(options));
  WARY_ASSIGN_OR_RETURN(const auto table, SessionTable::Open(std::move(store), options.limits));
  WARY_RETURN_IF_ERROR(Serve(options, access, *table, while_serving));
  return table->checkpointer().Close();
}

}  // namespace wary
