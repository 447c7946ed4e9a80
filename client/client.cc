#include "client/client.h"

#include <grpcpp/grpcpp.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/channels.h"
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

// Of text that is not UTF-8, the server can say only that it cannot parse the request.
absl::Status CheckText(const google::protobuf::Message& message) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const Field*> fields;
  reflection.ListFields(message, &fields);
  for (const Field* field : fields) {
    if (field->type() == Field::TYPE_STRING) {
      const std::string text = reflection.GetString(message, field);
      if (IsUtf8(text)) continue;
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
  // One call. How it ends tells the channels whether its own still works.
  class Rpc {
   public:
    Rpc(Connection& connection, absl::Duration limit, const std::string& id)
        : connection_(connection), link_(connection.channels.Current()) {
      // An id that is too long is for the server to refuse, and not for gRPC.
      if (!id.empty()) context_.AddMetadata(kRoutingKey, id.substr(0, kMaxIdBytes));
      context_.set_deadline(absl::ToChronoTime(absl::Now() + limit));
      if (connection.token.empty()) return;
      context_.AddMetadata(kAuthorizationKey, "Bearer " + connection.token);
    }

    grpc::ClientContext* context() { return &context_; }
    const Channels::Link& link() const { return *link_; }
    Stub& stub() const { return *link_->stub; }

    // For a stream, whose every message is asked and answered.
    void Asking() { asked_ = Channels::Clock::now(); }
    void Heard() { connection_.channels.Heard(link_); }

    absl::Status End(const grpc::Status& status) {
      absl::Status explained = connection_.Explain(status);
      if (absl::IsUnavailable(explained) || absl::IsDeadlineExceeded(explained)) {
        connection_.channels.Missed(link_, asked_);
      } else {
        Heard();
      }
      return explained;
    }

    absl::Status End(const grpc::Status& status, const google::protobuf::Message& request) {
      if (!status.ok()) WARY_RETURN_IF_ERROR(CheckText(request));
      return End(status);
    }

   private:
    Connection& connection_;
    const Channels::SharedLink link_;
    Channels::Clock::time_point asked_ = Channels::Clock::now();
    grpc::ClientContext context_;
  };

  Connection(const ClientOptions& options, std::string bearer_token,
             std::shared_ptr<grpc::ChannelCredentials> credentials)
      : server(options.server),
        timeout(options.timeout),
        token(std::move(bearer_token)),
        channels(server, std::move(credentials)) {}
  // To the same server, sharing nothing.
  Connection(const Connection& other)
      : server(other.server),
        timeout(other.timeout),
        token(other.token),
        channels(server, other.channels.credentials()) {}

  absl::Status Explain(const grpc::Status& status) const {
    // The last two are how a call ends that a proxy has cut. The server itself gives neither.
    const grpc::StatusCode code = status.error_code();
    if (code != grpc::UNAVAILABLE && code != grpc::CANCELLED && code != grpc::UNKNOWN)
      return FromGrpc(status);
    return absl::UnavailableError(absl::StrCat("server ", server, ": ", status.error_message()));
  }

  grpc::Status Silence() const {
    return {grpc::DEADLINE_EXCEEDED, absl::StrCat("server ", server, " did not answer in time")};
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request) {
    Rpc rpc(*this, timeout, RouteOf(request));
    Response response;
    WARY_RETURN_IF_ERROR(rpc.End((rpc.stub().*method)(rpc.context(), request, &response), request));
    return response;
  }

  const std::string server;
  const absl::Duration timeout;
  const std::string token;
  Channels channels;
};

// A gRPC deadline covers a whole stream, so each operation is awaited with its own, on a private
// queue that the calling thread polls.
class Client::AsyncStream final : public Stream {
 public:
  AsyncStream(std::shared_ptr<Connection> connection, bool wait_for_server, const std::string& id)
      : connection_(std::move(connection)), rpc_(*connection_, absl::InfiniteDuration(), id) {
    rpc_.context()->set_wait_for_ready(wait_for_server);
    rpc_.context()->set_initial_metadata_corked(true);  // Sent with the first request.
    stream_ = rpc_.stub().PrepareAsyncControl(rpc_.context(), &queue_);
    stream_->StartCall(nullptr);
  }

  ~AsyncStream() override {
    if (failure_.ok()) {
      rpc_.context()->TryCancel();
      Finish();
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
    rpc_.Asking();
    stream_->Write(request, this);
    return Await(deadline);
  }

  absl::Status Receive(v1::StepResponse& response, absl::Time deadline) override {
    WARY_RETURN_IF_ERROR(failure_);
    stream_->Read(&response, this);
    WARY_RETURN_IF_ERROR(Await(deadline));
    rpc_.Heard();
    return absl::OkStatus();
  }

 private:
  absl::Status Await(absl::Time deadline) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, absl::ToChronoTime(deadline)) ==
        grpc::CompletionQueue::TIMEOUT) {
      rpc_.context()->TryCancel();
      Next();
      Finish();
      failure_ = rpc_.End(connection_->Silence());
    } else if (!ok) {
      failure_ = rpc_.End(Finish());
      if (failure_.ok()) failure_ = absl::UnavailableError("the server ended the stream");
    }
    return failure_;
  }

  grpc::Status Finish() {
    grpc::Status status;
    stream_->Finish(&status, this);
    Next();
    return status;
  }

  void Next() {
    void* tag = nullptr;
    bool ok = false;
    queue_.Next(&tag, &ok);
  }

  std::shared_ptr<Connection> connection_;
  grpc::CompletionQueue queue_;
  Connection::Rpc rpc_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StepRequest, v1::StepResponse>> stream_;
  absl::Status failure_;
};

absl::StatusOr<Client> Client::Connect(const ClientOptions& options) {
  TurnOffDeadlockDetection();
  WARY_ASSIGN_OR_RETURN(std::string token, ReadToken(options.token_file));
  WARY_ASSIGN_OR_RETURN(auto credentials, Credentials(options));
  return Client(std::make_shared<Connection>(options, std::move(token), std::move(credentials)));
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
  Connection::Rpc rpc(*connection_, connection_->timeout,
                      request.steps().empty() ? "" : request.steps(0).session_id());
  return rpc.End(rpc.stub().StepBatch(rpc.context(), request, &response), request);
}

absl::StatusOr<v1::EvaluateResponse> Client::Evaluate(const v1::EvaluateRequest& request) const {
  return connection_->Call(&Stub::Evaluate, request);
}

absl::StatusOr<v1::ForecastResponse> Client::Forecast(const v1::ForecastRequest& request) const {
  return connection_->Call(&Stub::Forecast, request);
}

std::unique_ptr<Stream> Client::OpenStream(bool wait_for_server,
                                           const std::string& session_id) const {
  return std::make_unique<AsyncStream>(connection_, wait_for_server, session_id);
}

absl::StatusOr<std::string> Client::ExportSession(const std::string& id) const {
  Connection::Rpc rpc(*connection_, connection_->timeout, id);
  const auto request = Naming<v1::ExportSessionRequest>(id);
  const auto reader = rpc.stub().ExportSession(rpc.context(), request);
  std::string snapshot;
  for (v1::ExportSessionResponse piece; reader->Read(&piece);) snapshot += piece.chunk();
  WARY_RETURN_IF_ERROR(rpc.End(reader->Finish(), request));
  return snapshot;
}

absl::StatusOr<v1::Session> Client::ImportSession(const std::string& id,
                                                  const std::string& snapshot) const {
  Connection::Rpc rpc(*connection_, connection_->timeout, id);
  v1::Session session;
  const auto writer = rpc.stub().ImportSession(rpc.context(), &session);
  auto piece = Naming<v1::ImportSessionRequest>(id);
  for (std::size_t sent = 0; sent < snapshot.size(); sent += kChunkBytes) {
    piece.set_chunk(snapshot.substr(sent, kChunkBytes));
    if (!writer->Write(piece)) break;
  }
  writer->WritesDone();
  WARY_RETURN_IF_ERROR(rpc.End(writer->Finish(), piece));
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
  Connection::Rpc rpc(*connection_, absl::InfiniteDuration(), id);
  const auto stream = rpc.stub().Train(rpc.context());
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
  WARY_RETURN_IF_ERROR(rpc.End(status, Naming<v1::TrainRequest>(id)));
  return progress;
}

absl::Status Client::Watch(const std::string& id,
                           absl::FunctionRef<bool(const v1::WatchResponse&)> receive) const {
  // Replies that `receive` is slow to take would hold up every other call on their connection.
  Connection own(*connection_);
  Connection::Rpc rpc(own, absl::InfiniteDuration(), id);
  const auto request = Naming<v1::WatchRequest>(id);
  const auto reader = rpc.stub().Watch(rpc.context(), request);
  bool wanted = true;
  for (v1::WatchResponse response; reader->Read(&response);) {
    wanted = wanted && receive(response);
    if (!wanted) rpc.context()->TryCancel();
  }
  const grpc::Status status = reader->Finish();
  return wanted ? rpc.End(status, request) : absl::OkStatus();
}

absl::StatusOr<v1::Policy> Client::ExportPolicy(const std::string& id) const {
  return connection_->Call(&Stub::ExportPolicy, Naming<v1::ExportPolicyRequest>(id));
}

absl::Status Client::AwaitConnection(absl::Time deadline) const {
  Connection::Rpc rpc(*connection_, absl::InfiniteDuration(), "");
  if (rpc.link().channel->WaitForConnected(absl::ToChronoTime(deadline))) return absl::OkStatus();
  return rpc.End(connection_->Silence());
}

absl::Status Client::CheckHealth() const {
  namespace health = grpc::health::v1;
  Connection::Rpc rpc(*connection_, connection_->timeout, "");
  health::HealthCheckResponse reply;
  WARY_RETURN_IF_ERROR(
      rpc.End(health::Health::Stub(rpc.link().channel).Check(rpc.context(), {}, &reply)));
  if (reply.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("server ", connection_->server,
                   " is not serving: it is draining, or its storage is failing"));
}

}  // namespace wary
