// The handlers of ControllerService. Step, Control and StepBatch are served by StepServer; the
// calls here may block, and each gets a thread from gRPC.

#ifndef WARY_SERVER_RPC_SERVICE_H_
#define WARY_SERVER_RPC_SERVICE_H_

#include "server/rpc/access.h"
#include "server/rpc/metrics.h"
#include "server/sessions/long_calls.h"
#include "server/sessions/session_table.h"
#include "wary/v1/controller_service.grpc.pb.h"

namespace wary {

class Service final
    : public v1::ControllerService::WithRawMethod_Control<
          v1::ControllerService::WithRawMethod_StepBatch<
              v1::ControllerService::WithRawMethod_Step<v1::ControllerService::Service>>> {
 public:
  Service(SessionTable& table, const Access& access, Metrics& metrics)
      : table_(table), access_(access), metrics_(metrics), long_calls_(table) {}

  grpc::Status CreateSession(grpc::ServerContext* context, const v1::CreateSessionRequest* request,
                             v1::Session* response) override;
  grpc::Status GetSession(grpc::ServerContext* context, const v1::GetSessionRequest* request,
                          v1::Session* response) override;
  grpc::Status ListSessions(grpc::ServerContext* context, const v1::ListSessionsRequest* request,
                            v1::ListSessionsResponse* response) override;
  grpc::Status UpdateSession(grpc::ServerContext* context, const v1::UpdateSessionRequest* request,
                             v1::Session* response) override;
  grpc::Status DeleteSession(grpc::ServerContext* context, const v1::DeleteSessionRequest* request,
                             v1::DeleteSessionResponse* response) override;
  grpc::Status Evaluate(grpc::ServerContext* context, const v1::EvaluateRequest* request,
                        v1::EvaluateResponse* response) override;
  grpc::Status Forecast(grpc::ServerContext* context, const v1::ForecastRequest* request,
                        v1::ForecastResponse* response) override;
  grpc::Status ExportSession(grpc::ServerContext* context, const v1::ExportSessionRequest* request,
                             grpc::ServerWriter<v1::ExportSessionResponse>* writer) override;
  grpc::Status ImportSession(grpc::ServerContext* context,
                             grpc::ServerReader<v1::ImportSessionRequest>* reader,
                             v1::Session* response) override;
  grpc::Status CloneSession(grpc::ServerContext* context, const v1::CloneSessionRequest* request,
                            v1::Session* response) override;
  grpc::Status Train(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::TrainResponse, v1::TrainRequest>* stream) override;
  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* writer) override;
  grpc::Status ExportPolicy(grpc::ServerContext* context, const v1::ExportPolicyRequest* request,
                            v1::Policy* response) override;

 private:
  // Runs the handler if the caller is authorised, and counts a refusal.
  grpc::Status Serve(const char* method, const grpc::ServerContext& context,
                     absl::FunctionRef<absl::Status()> handler);

  SessionTable& table_;
  const Access& access_;
  Metrics& metrics_;
  LongCalls long_calls_;
  // An idle client keeps such a call's thread, so they may have only a few of them.
  StreamLimit transfers_{256, "ImportSession and ExportSession calls"};
};

}  // namespace wary

#endif  // WARY_SERVER_RPC_SERVICE_H_
