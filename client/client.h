// A connection to a wary-server, with one method per call. To drive a real plant, use ControlLoop
// (control_loop.h), which adds deadlines, a safe action and reconnection.

#ifndef WARY_CLIENT_CLIENT_H_
#define WARY_CLIENT_CLIENT_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "wary/v1/controller_service.pb.h"
#include "wary/v1/session.pb.h"

namespace wary {

struct ClientOptions {
  std::string server = "127.0.0.1:50051";      // HOST:PORT or unix:PATH.
  absl::Duration timeout = absl::Seconds(60);  // For each call, and each Stream::Step().

  // TLS is on if `tls` or any of these PEM files is set. Without a CA, the system's are trusted.
  bool tls = false;
  std::string tls_ca_file;
  std::string tls_cert_file;  // With tls_key_file, this client's certificate.
  std::string tls_key_file;
  std::string token_file;  // Holds the bearer token. Empty: $WARY_TOKEN, if set.
};

// One Control stream, for steps of any sessions. Not thread-safe. Once it has broken or timed out,
// every call returns that failure.
class Stream {
 public:
  virtual ~Stream() = default;

  // Send(), then Receive(), within the client's timeout. A refusal is returned as the status, and
  // the stream lives on.
  virtual absl::StatusOr<v1::StepResponse> Step(const v1::StepRequest& request) = 0;

  // Several requests may be sent ahead of their replies, which come in order. A refusal is left in
  // the reply's `error`.
  virtual absl::Status Send(const v1::StepRequest& request, absl::Time deadline) = 0;
  virtual absl::Status Receive(v1::StepResponse& response, absl::Time deadline) = 0;
};

// Thread-safe, and cheap to copy: copies share the connection.
class Client {
 public:
  // Fails only on bad options. The connection is made by the first call, and again when it breaks
  // or has left calls unanswered for three deadlines and at least a second. Of the proxy variables
  // only $grpc_proxy is followed, and never for loopback.
  // Turns Abseil's deadlock detection off for the whole process, as in its release builds.
  static absl::StatusOr<Client> Connect(const ClientOptions& options);

  // An empty id lets the server pick one, here and in ImportSession() and CloneSession().
  absl::StatusOr<v1::Session> CreateSession(const std::string& id,
                                            const v1::SessionConfig& config) const;
  absl::StatusOr<v1::Session> GetSession(const std::string& id) const;
  // Every page.
  absl::StatusOr<std::vector<v1::SessionSummary>> ListSessions() const;
  absl::StatusOr<v1::Session> UpdateSession(const v1::UpdateSessionRequest& request) const;
  absl::Status DeleteSession(const std::string& id) const;

  absl::StatusOr<v1::StepResponse> Step(const v1::StepRequest& request) const;
  // A step's refusal is left in its result's `error`. Pass the same response each time, and its
  // storage is reused.
  absl::Status StepBatch(const v1::StepBatchRequest& request,
                         v1::StepBatchResponse& response) const;
  absl::StatusOr<v1::EvaluateResponse> Evaluate(const v1::EvaluateRequest& request) const;
  absl::StatusOr<v1::ForecastResponse> Forecast(const v1::ForecastRequest& request) const;
  // With wait_for_server, a server that is down is waited for until the first Send()'s deadline.
  // With a session's id, a proxy routes the stream to that session's replica, which may end it with
  // UNAVAILABLE to have it routed afresh.
  std::unique_ptr<Stream> OpenStream(bool wait_for_server = false,
                                     const std::string& session_id = "") const;

  // Returns a snapshot of the whole session.
  absl::StatusOr<std::string> ExportSession(const std::string& id) const;
  absl::StatusOr<v1::Session> ImportSession(const std::string& id,
                                            const std::string& snapshot) const;
  absl::StatusOr<v1::Session> CloneSession(const std::string& id, const std::string& new_id) const;

  // Streams a log. `next` fills each empty request and sets `commit` in
  // the last; if it fails, the session stays as it was. The timeout does not apply to Train() or
  // Watch(), but a dead server ends them.
  absl::StatusOr<v1::TrainResponse> Train(
      const std::string& id, absl::FunctionRef<absl::Status(v1::TrainRequest&)> next) const;
  // Follows a session until `receive` returns false, on a connection of its own.
  absl::Status Watch(const std::string& id,
                     absl::FunctionRef<bool(const v1::WatchResponse&)> receive) const;
  absl::StatusOr<v1::Policy> ExportPolicy(const std::string& id) const;

  // Returns once there is a connection, without asking the server anything.
  absl::Status AwaitConnection(absl::Time deadline) const;
  // UNAVAILABLE if the server is down or draining, or its storage is failing.
  absl::Status CheckHealth() const;

 private:
  struct Connection;
  class AsyncStream;

  explicit Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  std::shared_ptr<Connection> connection_;
};

}  // namespace wary

#endif  // WARY_CLIENT_CLIENT_H_
