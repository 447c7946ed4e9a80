// Whether the server is fit for use: the standard gRPC health service, and a probe for a proxy.
// gRPC's own health service would add callback threads, which compete with the step queues for the
// sockets and slow every step.

#ifndef WARY_SERVER_RPC_HEALTH_H_
#define WARY_SERVER_RPC_HEALTH_H_

#include <chrono>
#include <functional>
#include <thread>

#include "grpc/health/v1/health.grpc.pb.h"
#include "wary/v1/controller_service.grpc.pb.h"
#include "wary/v1/routing.grpc.pb.h"

namespace wary {

class Health final : public grpc::health::v1::Health::Service {
  using Request = grpc::health::v1::HealthCheckRequest;
  using Response = grpc::health::v1::HealthCheckResponse;

 public:
  // `serving` must be thread-safe.
  explicit Health(std::function<bool()> serving) : serving_(std::move(serving)) {}

  grpc::Status Check(grpc::ServerContext* /*context*/, const Request* request,
                     Response* response) override {
    response->set_status(StatusOf(*request));
    if (response->status() != Response::SERVICE_UNKNOWN) return grpc::Status::OK;
    return {grpc::NOT_FOUND, "there is no such service"};
  }

  grpc::Status Watch(grpc::ServerContext* context, const Request* request,
                     grpc::ServerWriter<Response>* writer) override {
    for (Response sent; !context->IsCancelled(); std::this_thread::sleep_for(kWatchPeriod)) {
      if (const auto status = StatusOf(*request); status != sent.status()) {
        sent.set_status(status);
        writer->Write(sent);
      }
    }
    return grpc::Status::CANCELLED;
  }

 private:
  static constexpr std::chrono::milliseconds kWatchPeriod{100};

  Response::ServingStatus StatusOf(const Request& request) const {
    if (!request.service().empty() &&
        request.service() != v1::ControllerService::service_full_name()) {
      return Response::SERVICE_UNKNOWN;
    }
    return serving_() ? Response::SERVING : Response::NOT_SERVING;
  }

  const std::function<bool()> serving_;
};

class Routing final : public v1::Routing::Service {
 public:
  // `stepping` must be thread-safe.
  explicit Routing(std::function<bool()> stepping) : stepping_(std::move(stepping)) {}

  grpc::Status Probe(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::ProbeMessage, v1::ProbeMessage>* /*stream*/) override {
    if (stepping_()) return grpc::Status::OK;
    return {grpc::UNAVAILABLE, "the server is draining, or its lease has run out"};
  }

 private:
  const std::function<bool()> stepping_;
};

}  // namespace wary

#endif  // WARY_SERVER_RPC_HEALTH_H_
