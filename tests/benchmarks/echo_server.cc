// wary-echo: the baseline for round trips. Answers a step of n states with a reply as large as
// wary-server's for max(1, n/2) actions, and does nothing else.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "wary/v1/controller_service.grpc.pb.h"

namespace wary::bench {
namespace {

void Answer(const v1::StepRequest& request, v1::StepResponse& response) {
  response.set_sequence(request.sequence());
  response.set_status(v1::CONDITION_NOMINAL);
  for (auto* field : {response.mutable_action(), response.mutable_action_stddev()}) {
    field->Resize(std::max(1, request.state_size() / 2), 1);
  }
  for (auto* field : {response.mutable_predicted_state(), response.mutable_predicted_lower(),
                      response.mutable_predicted_upper(), response.mutable_noise_stddev(),
                      response.mutable_model_stddev()}) {
    *field = request.state();
  }
}

class Echo : public v1::ControllerService::Service {
 public:
  grpc::Status Step(grpc::ServerContext* /*context*/, const v1::StepRequest* request,
                    v1::StepResponse* response) override {
    Answer(*request, *response);
    return grpc::Status::OK;
  }

  grpc::Status Control(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::StepResponse, v1::StepRequest>* stream) override {
    v1::StepResponse response;
    for (v1::StepRequest request; stream->Read(&request); stream->Write(response)) {
      Answer(request, response);
    }
    return grpc::Status::OK;
  }
};

}  // namespace
}  // namespace wary::bench

int main() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);  // As wary-server does.
  wary::bench::Echo echo;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&echo)
                          .BuildAndStart();
  if (server == nullptr) return 1;
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}
