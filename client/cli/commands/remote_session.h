// A session on a server, driven in the core's own types.

#ifndef WARY_CLIENT_CLI_COMMANDS_REMOTE_SESSION_H_
#define WARY_CLIENT_CLI_COMMANDS_REMOTE_SESSION_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client/client.h"
#include "client/control_loop.h"
#include "client/plants/session.h"

namespace wary::cli {

// Without covariances.
Answer ToAnswer(const v1::StepResponse& reply);
// Only the status and advice, the kinds, the model, the gain, the memory, the responses, and the
// counts of outliers and changes.
Report ToReport(const v1::Report& message);

class RemoteSession final : public plants::Session {
 public:
  // With an empty id the server picks one, and the session is deleted with this object. A step
  // rides out a restart of the server that is shorter than `patience`.
  static absl::StatusOr<std::unique_ptr<RemoteSession>> Create(const Client& client,
                                                               const std::string& id,
                                                               const Config& config,
                                                               absl::Duration patience);
  // An existing session, which outlives this object.
  static absl::StatusOr<std::unique_ptr<RemoteSession>> Attach(const Client& client,
                                                               const std::string& id,
                                                               absl::Duration patience);
  // A new session from a snapshot, which is deleted with this object.
  static absl::StatusOr<std::unique_ptr<RemoteSession>> Import(const Client& client,
                                                               const std::string& snapshot);
  RemoteSession(const RemoteSession&) = delete;
  RemoteSession& operator=(const RemoteSession&) = delete;
  ~RemoteSession() override;

  // As the server created it.
  const v1::Session& created() const { return created_; }

  // Answers and reports are as ToAnswer() and ToReport() give them.
  absl::Status Step(const Observation& observation) override;
  const Answer& answer() const override { return answer_; }
  absl::StatusOr<std::vector<Answer>> Evaluate(const std::vector<Vector>& states,
                                               const std::vector<Vector>& actions) override;
  absl::StatusOr<Report> MakeReport() override;
  absl::Status SetMode(Mode mode) override;
  absl::StatusOr<std::unique_ptr<plants::Session>> Clone() override;

 private:
  static absl::StatusOr<std::unique_ptr<RemoteSession>> Open(const Client& client,
                                                             absl::StatusOr<v1::Session> session,
                                                             absl::Duration patience,
                                                             bool temporary);
  RemoteSession(Client client, v1::Session created, ControlLoop loop, absl::Duration patience,
                bool temporary);

  Client client_;
  v1::Session created_;
  ControlLoop loop_;
  absl::Duration patience_;
  bool temporary_;
  Answer answer_;
};

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_COMMANDS_REMOTE_SESSION_H_
