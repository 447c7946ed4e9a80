// wary-echo [--actions=M]: the baseline for round trips. Answers with messages as large as
// wary-server's for M actions, through the same gRPC API for each call, and does nothing else.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "absl/strings/strip.h"
#include "proto/files.h"
#include "proto/transport.h"
#include "wary/v1/controller_service.grpc.pb.h"

namespace wary::bench {
namespace {

using Base = v1::ControllerService;

// Holds one snapshot, for one caller at a time.
class Echo : public Base::WithAsyncMethod_Step<
                 Base::WithAsyncMethod_Control<Base::WithAsyncMethod_StepBatch<Base::Service>>> {
 public:
  explicit Echo(int actions) : actions_(actions) {}

  void Answer(const v1::StepRequest& request, v1::StepResponse& response) const {
    Fill(request.state(), response);
    response.set_sequence(request.sequence());
    response.set_mode(v1::MODE_CONTROL);
    response.set_signals_digest(1);
  }

  void Answer(const v1::StepBatchRequest& request, v1::StepBatchResponse& response) const {
    for (const v1::StepRequest& step : request.steps()) Answer(step, *response.add_results());
  }

  grpc::Status Evaluate(grpc::ServerContext* /*context*/, const v1::EvaluateRequest* request,
                        v1::EvaluateResponse* response) override {
    for (const auto& point : request->points()) {
      v1::Evaluation& result = *response->add_results();
      Fill(point.state(), result);
      *result.mutable_costate() = point.state();
    }
    return grpc::Status::OK;
  }

  grpc::Status Train(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::TrainResponse, v1::TrainRequest>* stream) override {
    v1::TrainResponse progress;
    for (v1::TrainRequest request; stream->Read(&request); stream->Write(progress)) {
      progress.set_rows(progress.rows() + request.rows_size());
    }
    return grpc::Status::OK;
  }

  grpc::Status ImportSession(grpc::ServerContext* /*context*/,
                             grpc::ServerReader<v1::ImportSessionRequest>* reader,
                             v1::Session* /*response*/) override {
    snapshot_.clear();
    for (v1::ImportSessionRequest piece; reader->Read(&piece);) snapshot_ += piece.chunk();
    return grpc::Status::OK;
  }

  grpc::Status ExportSession(grpc::ServerContext* /*context*/,
                             const v1::ExportSessionRequest* /*request*/,
                             grpc::ServerWriter<v1::ExportSessionResponse>* writer) override {
    v1::ExportSessionResponse piece;
    for (std::size_t sent = 0; sent < snapshot_.size(); sent += kChunkBytes) {
      piece.set_chunk(snapshot_.substr(sent, kChunkBytes));
      writer->Write(piece);
    }
    return grpc::Status::OK;
  }

 private:
  template <typename Reply>
  void Fill(const google::protobuf::RepeatedField<double>& state, Reply& reply) const {
    reply.set_status(v1::CONDITION_NOMINAL);
    for (auto* field : {reply.mutable_action(), reply.mutable_action_stddev()}) {
      field->Resize(actions_, 1);
    }
    for (auto* field : {reply.mutable_predicted_state(), reply.mutable_predicted_lower(),
                        reply.mutable_predicted_upper(), reply.mutable_noise_stddev(),
                        reply.mutable_model_stddev()}) {
      *field = state;
    }
  }

  int actions_;
  std::string snapshot_;
};

// Deletes itself after its last operation.
struct Call {
  Call(Echo& echo, grpc::ServerCompletionQueue* queue) : echo(echo), queue(queue) {}
  virtual ~Call() = default;
  virtual void Proceed(bool ok) = 0;

  Echo& echo;
  grpc::ServerCompletionQueue* queue;
  grpc::ServerContext context;
};

template <typename Request, typename Response, auto kAccept>
struct UnaryCall final : Call {
  UnaryCall(Echo& echo, grpc::ServerCompletionQueue* queue) : Call(echo, queue) {
    (echo.*kAccept)(&context, &request, &responder, queue, queue, this);
  }

  void Proceed(bool ok) override {
    if (!ok || std::exchange(replied, true)) return delete this;
    Response response;
    echo.Answer(request, response);
    responder.Finish(response, grpc::Status::OK, this);
    new UnaryCall(echo, queue);
  }

  Request request;
  grpc::ServerAsyncResponseWriter<Response> responder{&context};
  bool replied = false;
};

struct StreamCall final : Call {
  enum class Stage : std::uint8_t { kAccepting, kReading, kWriting, kFinishing };

  StreamCall(Echo& echo, grpc::ServerCompletionQueue* queue) : Call(echo, queue) {
    echo.RequestControl(&context, &stream, queue, queue, this);
  }

  void Proceed(bool ok) override {
    if (stage == Stage::kFinishing) return delete this;
    if (stage == Stage::kAccepting) new StreamCall(echo, queue);
    if (!ok) {
      stage = Stage::kFinishing;
      stream.Finish(grpc::Status::OK, this);
    } else if (stage == Stage::kReading) {
      stage = Stage::kWriting;
      echo.Answer(request, response);
      stream.Write(response, this);
    } else {
      stage = Stage::kReading;
      stream.Read(&request, this);
    }
  }

  grpc::ServerAsyncReaderWriter<v1::StepResponse, v1::StepRequest> stream{&context};
  v1::StepRequest request;
  v1::StepResponse response;
  Stage stage = Stage::kAccepting;
};

void Poll(Echo& echo, grpc::ServerCompletionQueue* queue) {
  new UnaryCall<v1::StepRequest, v1::StepResponse, &Echo::RequestStep>(echo, queue);
  new UnaryCall<v1::StepBatchRequest, v1::StepBatchResponse, &Echo::RequestStepBatch>(echo, queue);
  new StreamCall(echo, queue);
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) static_cast<Call*>(tag)->Proceed(ok);
}

int Serve(int actions) {
  TurnOffDeadlockDetection();
  Echo echo(actions);
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&echo);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(
      std::max(1U, std::thread::hardware_concurrency() / 2));
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (server == nullptr) return 1;
  std::vector<std::jthread> pollers;
  pollers.reserve(queues.size());
  for (const auto& queue : queues) pollers.emplace_back(Poll, std::ref(echo), queue.get());
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
  return 0;
}

}  // namespace
}  // namespace wary::bench

int main(int argc, char** argv) {
  int actions = 2;
  for (absl::string_view flag : std::span(argv, argc)) {
    if (absl::ConsumePrefix(&flag, "--actions=")) actions = std::stoi(std::string(flag));
  }
  return wary::bench::Serve(actions);
}
