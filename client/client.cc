#include "client/client.h"

#include <grpcpp/grpcpp.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "proto/convert.h"
#include "proto/files.h"
#include "proto/transport.h"
#include "wary/v1/controller_service.grpc.pb.h"

namespace wary {
namespace {

using Stub = v1::ControllerService::Stub;

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> Credentials(
    const ClientOptions& options) {
  if (options.tls_cert_file.empty() != options.tls_key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate and its key must be given together");
  }
  if (!options.tls && options.tls_ca_file.empty() && options.tls_cert_file.empty()) {
    return grpc::InsecureChannelCredentials();
  }
  grpc::SslCredentialsOptions tls;
  WARY_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(options.tls_ca_file));
  WARY_ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(options.tls_cert_file));
  WARY_ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(options.tls_key_file));
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments Arguments() {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kKeepalive) arguments.SetInt(name, value);
  arguments.SetMaxReceiveMessageSize(static_cast<int>(kMaxSnapshotBytes));
  // gRPC's back-off grows to two minutes, which a plant cannot wait.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Only ControlLoop knows how to retry a step, and the retry layer costs time on every message.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return arguments;
}

// Of text that is not UTF-8, the server can say only that it cannot parse the request.
absl::Status CheckText(const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const Field*> fields;
  reflection.ListFields(message, &fields);
  for (const Field* field : fields) {
    if (field->type() == Field::TYPE_STRING) {
      const std::string text = reflection.GetString(message, field);
      if (google::protobuf::internal::IsStructurallyValidUTF8(text)) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          field->name(), " is \"", absl::CHexEscape(text), "\", but it must be UTF-8"));
    }
    if (field->type() != Field::TYPE_MESSAGE) continue;
    if (!field->is_repeated()) {
      WARY_RETURN_IF_ERROR(CheckText(reflection.GetMessage(message, field)));
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      WARY_RETURN_IF_ERROR(CheckText(reflection.GetRepeatedMessage(message, field, i)));
    }
  }
  return absl::OkStatus();
}

// The session that a proxy should route the call by.
template <typename Request>
std::string RouteOf(const Request& request) {
  if constexpr (requires { request.session_id(); }) {
    return request.session_id();
  } else {
    return "";
  }
}

template <typename Request>
Request Naming(const std::string& id) {
  Request request;
  request.set_session_id(id);
  return request;
}

}  // namespace

struct Client::Connection {
  void Prepare(grpc::ClientContext& context, absl::Duration limit, const std::string& id) const {
    // An id that is too long is for the server to refuse, and not for gRPC.
    if (!id.empty()) context.AddMetadata(kRoutingKey, id.substr(0, kMaxIdBytes));
    context.set_deadline(absl::ToChronoTime(absl::Now() + limit));
    if (!token.empty()) context.AddMetadata(kAuthorizationKey, "Bearer " + token);
  }

  absl::Status Explain(const grpc::Status& status) const {
    // The last two are how a call ends that a proxy has cut. The server itself gives neither.
    const grpc::StatusCode code = status.error_code();
    if (code != grpc::UNAVAILABLE && code != grpc::CANCELLED && code != grpc::UNKNOWN)
      return FromGrpc(status);
    return absl::UnavailableError(absl::StrCat("server ", server, ": ", status.error_message()));
  }

  absl::Status Explain(const grpc::Status& status, const google::protobuf::Message& request) const {
    if (!status.ok()) WARY_RETURN_IF_ERROR(CheckText(request));
    return Explain(status);
  }

  template <typename Service, typename Request, typename Response>
  absl::StatusOr<Response> Call(Service& service,
                                grpc::Status (Service::*method)(grpc::ClientContext*,
                                                                const Request&, Response*),
                                const Request& request) const {
    grpc::ClientContext context;
    Prepare(context, timeout, RouteOf(request));
    Response response;
    WARY_RETURN_IF_ERROR(Explain((service.*method)(&context, request, &response), request));
    return response;
  }

  template <typename Method, typename Request>
  auto Call(Method method, const Request& request) const {
    return Call(*stub, method, request);
  }

  std::string server;
  absl::Duration timeout;
  std::string token;
  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<Stub> stub;
};

// A gRPC deadline covers a whole stream, so each operation is awaited with its own, on a private
// queue that the calling thread polls.
class Client::AsyncStream final : public Stream {
 public:
  AsyncStream(std::shared_ptr<const Connection> connection, bool wait_for_server,
              const std::string& id)
      : connection_(std::move(connection)) {
    connection_->Prepare(context_, absl::InfiniteDuration(), id);
    context_.set_wait_for_ready(wait_for_server);
    context_.set_initial_metadata_corked(true);  // Sent with the first request.
    stream_ = connection_->stub->PrepareAsyncControl(&context_, &queue_);
    stream_->StartCall(nullptr);
  }

  ~AsyncStream() override {
    if (failure_.ok()) {
      context_.TryCancel();
      Finish().IgnoreError();
    }
    queue_.Shutdown();
    Next();
  }

  absl::StatusOr<v1::StepResponse> Step(const v1::StepRequest& request) override {
    const absl::Time deadline = absl::Now() + connection_->timeout;
    v1::StepResponse response;
    WARY_RETURN_IF_ERROR(Send(request, deadline));
    WARY_RETURN_IF_ERROR(Receive(response, deadline));
    WARY_RETURN_IF_ERROR(RefusalIn(response));
    return response;
  }

  absl::Status Send(const v1::StepRequest& request, absl::Time deadline) override {
    WARY_RETURN_IF_ERROR(failure_);
    stream_->Write(request, this);
    return Await(deadline);
  }

  absl::Status Receive(v1::StepResponse& response, absl::Time deadline) override {
    WARY_RETURN_IF_ERROR(failure_);
    stream_->Read(&response, this);
    return Await(deadline);
  }

 private:
  absl::Status Await(absl::Time deadline) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, absl::ToChronoTime(deadline)) ==
        grpc::CompletionQueue::TIMEOUT) {
      context_.TryCancel();
      Next();
      Finish().IgnoreError();
      failure_ = absl::DeadlineExceededError(
          absl::StrCat("server ", connection_->server, " did not answer in time"));
    } else if (!ok) {
      failure_ = Finish();
      if (failure_.ok()) failure_ = absl::UnavailableError("the server ended the stream");
    }
    return failure_;
  }

  absl::Status Finish() {
    grpc::Status status;
    stream_->Finish(&status, this);
    Next();
    return connection_->Explain(status);
  }

  void Next() {
    void* tag = nullptr;
    bool ok = false;
    queue_.Next(&tag, &ok);
  }

  std::shared_ptr<const Connection> connection_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StepRequest, v1::StepResponse>> stream_;
  absl::Status failure_;
};

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  TurnOffDeadlockDetection();
  auto connection = std::make_shared<Connection>();
  connection->server = options.server;
  connection->timeout = options.timeout;
  WARY_ASSIGN_OR_RETURN(connection->token, ReadToken(options.token_file));
  WARY_ASSIGN_OR_RETURN(const auto credentials, Credentials(options));
  connection->channel = grpc::CreateCustomChannel(options.server, credentials, Arguments());
  connection->stub = v1::ControllerService::NewStub(connection->channel);
  return Client(std::move(connection));
}

absl::StatusOr<v1::Session> Client::CreateSession(const std::string& id,
                                                  const v1::SessionConfig& config) const {
  auto request = Naming<v1::CreateSessionRequest>(id);
  *request.mutable_config() = config;
  return connection_->Call(&Stub::CreateSession, request);
}

absl::StatusOr<v1::Session> Client::GetSession(const std::string& id) const {
  return connection_->Call(&Stub::GetSession, Naming<v1::GetSessionRequest>(id));
}

absl::StatusOr<std::vector<v1::SessionSummary>> Client::ListSessions() const {
  std::vector<v1::SessionSummary> sessions;
  v1::ListSessionsRequest request;
  do {
    WARY_ASSIGN_OR_RETURN(const auto page, connection_->Call(&Stub::ListSessions, request));
    sessions.insert(sessions.end(), page.sessions().begin(), page.sessions().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return sessions;
}

absl::StatusOr<v1::Session> Client::UpdateSession(const v1::UpdateSessionRequest& request) const {
  return connection_->Call(&Stub::UpdateSession, request);
}

absl::Status Client::DeleteSession(const std::string& id) const {
  return connection_->Call(&Stub::DeleteSession, Naming<v1::DeleteSessionRequest>(id)).status();
}

absl::StatusOr<v1::StepResponse> Client::Step(const v1::StepRequest& request) const {
  return connection_->Call(&Stub::Step, request);
}

absl::Status Client::StepBatch(const v1::StepBatchRequest& request,
                               v1::StepBatchResponse& response) const {
  grpc::ClientContext context;
  connection_->Prepare(context, connection_->timeout,
                       request.steps().empty() ? "" : request.steps(0).session_id());
  return connection_->Explain(connection_->stub->StepBatch(&context, request, &response), request);
}

absl::StatusOr<v1::EvaluateResponse> Client::Evaluate(const v1::EvaluateRequest& request) const {
  return connection_->Call(&Stub::Evaluate, request);
}

std::unique_ptr<Stream> Client::OpenStream(bool wait_for_server,
                                           const std::string& session_id) const {
  return std::make_unique<AsyncStream>(connection_, wait_for_server, session_id);
}

absl::StatusOr<std::string> Client::ExportSession(const std::string& id) const {
  grpc::ClientContext context;
  connection_->Prepare(context, connection_->timeout, id);
  const auto request = Naming<v1::ExportSessionRequest>(id);
  const auto reader = connection_->stub->ExportSession(&context, request);
  std::string snapshot;
  for (v1::ExportSessionResponse piece; reader->Read(&piece);) snapshot += piece.chunk();
  WARY_RETURN_IF_ERROR(connection_->Explain(reader->Finish(), request));
  return snapshot;
}

absl::StatusOr<v1::Session> Client::ImportSession(const std::string& id,
                                                  const std::string& snapshot) const {
  grpc::ClientContext context;
  connection_->Prepare(context, connection_->timeout, id);
  v1::Session session;
  const auto writer = connection_->stub->ImportSession(&context, &session);
  auto piece = Naming<v1::ImportSessionRequest>(id);
  for (std::size_t sent = 0; sent < snapshot.size(); sent += kChunkBytes) {
    piece.set_chunk(snapshot.substr(sent, kChunkBytes));
    if (!writer->Write(piece)) break;
  }
  writer->WritesDone();
  WARY_RETURN_IF_ERROR(connection_->Explain(writer->Finish(), piece));
  return session;
}

absl::StatusOr<v1::Session> Client::CloneSession(const std::string& id,
                                                 const std::string& new_id) const {
  auto request = Naming<v1::CloneSessionRequest>(id);
  request.set_new_session_id(new_id);
  return connection_->Call(&Stub::CloneSession, request);
}

absl::StatusOr<v1::TrainResponse> Client::Train(
    const std::string& id, absl::FunctionRef<absl::Status(v1::TrainRequest&)> next) const {
  grpc::ClientContext context;
  connection_->Prepare(context, absl::InfiniteDuration(), id);
  const auto stream = connection_->stub->Train(&context);
  v1::TrainRequest request;
  v1::TrainResponse progress;
  absl::Status reading;
  // The next request is made while the server works on the last.
  for (bool first = true; !request.commit(); first = false) {
    request.Clear();
    reading = next(request);
    if (first) request.set_session_id(id);
    if (!reading.ok() || !(first || stream->Read(&progress)) || !stream->Write(request)) break;
  }
  stream->WritesDone();
  for (v1::TrainResponse reply; stream->Read(&reply);) progress = reply;
  const grpc::Status status = stream->Finish();
  WARY_RETURN_IF_ERROR(reading);
  WARY_RETURN_IF_ERROR(connection_->Explain(status, Naming<v1::TrainRequest>(id)));
  return progress;
}

absl::Status Client::Watch(const std::string& id,
                           absl::FunctionRef<bool(const v1::WatchResponse&)> receive) const {
  grpc::ClientContext context;
  connection_->Prepare(context, absl::InfiniteDuration(), id);
  const auto request = Naming<v1::WatchRequest>(id);
  const auto reader = connection_->stub->Watch(&context, request);
  bool wanted = true;
  for (v1::WatchResponse response; reader->Read(&response);) {
    wanted = wanted && receive(response);
    if (!wanted) context.TryCancel();
  }
  const grpc::Status status = reader->Finish();
  return wanted ? connection_->Explain(status, request) : absl::OkStatus();
}

absl::StatusOr<v1::Policy> Client::ExportPolicy(const std::string& id) const {
  return connection_->Call(&Stub::ExportPolicy, Naming<v1::ExportPolicyRequest>(id));
}

absl::Status Client::CheckHealth() const {
  namespace health = grpc::health::v1;
  health::Health::Stub stub(connection_->channel);
  WARY_ASSIGN_OR_RETURN(const auto reply, connection_->Call(stub, &health::Health::Stub::Check,
                                                            health::HealthCheckRequest()));
  if (reply.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("server ", connection_->server,
                   " is not serving: it is draining, or its storage is failing"));
}

}  // namespace wary
