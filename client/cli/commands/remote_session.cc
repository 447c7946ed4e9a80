#include "client/cli/commands/remote_session.h"

#include <algorithm>
#include <utility>

#include "client/plants/plant.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

std::vector<double> Copy(const google::protobuf::RepeatedField<double>& values) {
  return {values.begin(), values.end()};
}

// From a StepResponse or an Evaluation.
template <typename Reply>
Answer AnswerIn(const Reply& reply) {
  Answer answer;
  answer.action = Copy(reply.action());
  answer.action_stddev = Copy(reply.action_stddev());
  answer.predicted_state = Copy(reply.predicted_state());
  answer.predicted_lower = Copy(reply.predicted_lower());
  answer.predicted_upper = Copy(reply.predicted_upper());
  answer.noise_stddev = Copy(reply.noise_stddev());
  answer.model_stddev = Copy(reply.model_stddev());
  answer.limit_risk = Copy(reply.limit_risk());
  answer.condition = FromProto(reply.status());
  return answer;
}

}  // namespace

Answer ToAnswer(const v1::StepResponse& reply) {
  Answer answer = AnswerIn(reply);
  answer.data_fault = static_cast<DataFault>(reply.data_fault());
  return answer;
}

Report ToReport(const v1::Report& message) {
  const v1::AffineMap& model = message.model();
  const v1::Memory& memory = message.memory();
  const v1::MemoryFilter& filter = memory.filter();
  Report report;
  report.condition = FromProto(message.status());
  report.advice.assign(message.advice().begin(), message.advice().end());
  report.model = {Copy(model.state_matrix()), Copy(model.action_matrix()), Copy(model.offset())};
  report.model_kind = FromProto(message.model_kind());
  report.policy_kind = static_cast<PolicyKind>(std::max(message.policy_kind() - 1, 0));
  report.gain = Copy(message.gain());
  for (const v1::Response& response : message.responses()) {
    const bool settles = response.has_settling_steps();
    report.responses.push_back({response.dead_steps(),
                                settles ? std::optional(response.gain()) : std::nullopt,
                                settles ? std::optional(response.settling_steps()) : std::nullopt});
  }
  report.memory = {{filter.size(), Copy(filter.transition()), Copy(filter.from_reading()),
                    Copy(filter.from_action())},
                   Copy(memory.effect()),
                   Copy(memory.last_action_effect()),
                   Copy(memory.memory_gain()),
                   Copy(memory.last_action_gain())};
  report.outliers = message.outliers();
  report.plant_changes = message.plant_changes();
  return report;
}

absl::StatusOr<std::unique_ptr<RemoteSession>> RemoteSession::Create(const Client& client,
                                                                     const std::string& id,
                                                                     const Config& config,
                                                                     absl::Duration patience) {
  return Open(client, client.CreateSession(id, ToProto(config)), patience, id.empty());
}

absl::StatusOr<std::unique_ptr<RemoteSession>> RemoteSession::Attach(const Client& client,
                                                                     const std::string& id,
                                                                     absl::Duration patience) {
  return Open(client, client.GetSession(id), patience, /*temporary=*/false);
}

absl::StatusOr<std::unique_ptr<RemoteSession>> RemoteSession::Import(const Client& client,
                                                                     const std::string& snapshot) {
  return Open(client, client.ImportSession("", snapshot), absl::Minutes(1), /*temporary=*/true);
}

absl::StatusOr<std::unique_ptr<plants::Session>> RemoteSession::Clone() {
  return Open(client_, client_.CloneSession(created_.session_id(), ""), patience_,
              /*temporary=*/true);
}

absl::StatusOr<std::unique_ptr<RemoteSession>> RemoteSession::Open(
    const Client& client, absl::StatusOr<v1::Session> session, absl::Duration patience,
    bool temporary) {
  WARY_RETURN_IF_ERROR(session.status());
  LoopOptions options;
  options.deadline = patience;
  WARY_ASSIGN_OR_RETURN(ControlLoop loop,
                        ControlLoop::Attach(client, session->session_id(), options));
  return std::unique_ptr<RemoteSession>(
      new RemoteSession(client, *std::move(session), std::move(loop), patience, temporary));
}

RemoteSession::RemoteSession(Client client, v1::Session created, ControlLoop loop,
                             absl::Duration patience, bool temporary)
    : client_(std::move(client)),
      created_(std::move(created)),
      loop_(std::move(loop)),
      patience_(patience),
      temporary_(temporary) {}

RemoteSession::~RemoteSession() {
  if (temporary_) client_.DeleteSession(created_.session_id()).IgnoreError();
}

absl::Status RemoteSession::Step(const Observation& observation) {
  const Command& command = loop_.Step(observation);
  if (command.status.ok()) answer_ = ToAnswer(command.reply);
  return command.status;
}

absl::StatusOr<std::vector<Answer>> RemoteSession::Evaluate(const std::vector<Vector>& states,
                                                            const std::vector<Vector>& actions) {
  constexpr std::size_t kBatch = 250;
  std::vector<Answer> answers;
  while (answers.size() < states.size()) {
    v1::EvaluateRequest request;
    request.set_session_id(created_.session_id());
    for (std::size_t i = answers.size(); i < std::min(states.size(), answers.size() + kBatch);
         ++i) {
      v1::EvaluateRequest::Point& point = *request.add_points();
      Assign(Flatten(states[i]), point.mutable_state());
      if (!actions.empty()) Assign(Flatten(actions[i]), point.mutable_action());
    }
    WARY_ASSIGN_OR_RETURN(const v1::EvaluateResponse response, client_.Evaluate(request));
    for (const v1::Evaluation& result : response.results()) answers.push_back(AnswerIn(result));
  }
  return answers;
}

absl::Status RemoteSession::SetMode(Mode mode) {
  v1::UpdateSessionRequest request;
  request.set_session_id(created_.session_id());
  request.set_mode(ToProto(mode));
  return client_.UpdateSession(request).status();
}

absl::StatusOr<Report> RemoteSession::MakeReport() {
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client_.GetSession(created_.session_id()));
  return ToReport(session.report());
}

}  // namespace wary::cli
