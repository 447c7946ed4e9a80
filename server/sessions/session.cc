#include "server/sessions/session.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"
#include "server/storage/snapshot.h"

namespace wary {
namespace {

// No jump may use the numbers up: beyond the first, a step may go at most the second ahead.
constexpr std::uint64_t kFreeSequences = std::uint64_t{1} << 63;
constexpr std::uint64_t kLongestLateJump = std::uint64_t{1} << 32;

// Scratch messages belong to the thread here, so that all its sessions share them in the caches.
void EncodeEntry(const v1::StepRequest& request, std::string& entry) {
  thread_local v1::Journal journal;
  journal.clear_steps();
  v1::StepRequest& step = *journal.add_steps();
  step.MergeFrom(request);
  step.clear_session_id();
  if (!v1::StepRequest::GetReflection()->GetUnknownFields(step).empty()) {
    step.DiscardUnknownFields();
  }
  journal.SerializeToString(&entry);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Create(const v1::SessionConfig& config) {
  WARY_ASSIGN_OR_RETURN(Config converted, FromProto(config));
  WARY_ASSIGN_OR_RETURN(auto controller, Controller::Create(std::move(converted)));
  return std::unique_ptr<Session>(new Session(std::move(controller)));
}

absl::StatusOr<std::unique_ptr<Session>> Session::Restore(const v1::Snapshot& snapshot) {
  auto created = Create(snapshot.config());
  if (!created.ok()) {
    return absl::DataLossError(
        absl::StrCat("the snapshot's config is invalid: ", created.status().message()));
  }
  Session& session = **created;
  WARY_RETURN_IF_ERROR(RestoreFields(snapshot, *session.controller_));
  const v1::StepResponse& reply = snapshot.last_response();
  if (reply.sequence() == 0) return created;
  if (reply.action_size() != snapshot.config().actions_size() ||
      !std::ranges::all_of(reply.action(), [](double value) { return std::isfinite(value); })) {
    return absl::DataLossError("the snapshot's last reply has no usable action");
  }
  session.sequence_ = reply.sequence();
  session.last_reply_ = reply.SerializeAsString();
  EncodeEntry(snapshot.last_request(), session.last_entry_);
  return created;
}

absl::Status Session::Step(const v1::StepRequest& request) {
  if (request.sequence() == 0) {
    return absl::InvalidArgumentError("sequence is 0, but it starts at 1");
  }
  if (request.sequence() < sequence()) {
    return absl::FailedPreconditionError(
        absl::StrFormat("sequence is %d, but it must rise, and the session is at %d",
                        request.sequence(), sequence()));
  }
  if (request.sequence() == sequence()) {
    std::string entry;
    EncodeEntry(request, entry);
    if (entry == last_entry_) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrFormat(
        "sequence is %d, but a different request has already used that number", sequence()));
  }
  if (request.sequence() > kFreeSequences && request.sequence() - sequence() > kLongestLateJump) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "sequence is %d, but above 2^63 it may be at most 2^32 ahead, and the session is at %d",
        request.sequence(), sequence()));
  }
  const bool after_gap = request.sequence() != sequence() + 1;
  WARY_RETURN_IF_ERROR(controller_->Step(ToObservation(request, after_gap)));
  sequence_ = request.sequence();
  thread_local v1::StepResponse response;
  Fill(controller_->answer(), request, response);
  response.SerializeToString(&last_reply_);
  EncodeEntry(request, last_entry_);
  return absl::OkStatus();
}

v1::Condition Session::condition() const { return ToProto(controller_->answer().condition); }

void Session::AppendWatched(const v1::StepRequest& request, std::string& entries) {
  thread_local v1::WatchResponse watched;
  watched.clear_steps();
  v1::WatchResponse::Step& step = *watched.add_steps();
  v1::StepRequest& asked = *step.mutable_request() = request;
  asked.clear_session_id();
  asked.clear_full_covariances();
  asked.clear_setpoint();
  for (const Signal& state : controller_->config().states) {
    asked.add_setpoint(state.target.value_or(0));
  }
  Fill(controller_->answer(), asked, *step.mutable_response());
  watched.AppendToString(&entries);
}

absl::Status Session::LearnRow(const v1::TrainRequest::Row& row, v1::TrainResponse& progress) {
  const absl::StatusOr<bool> stepped = controller_->LearnRow(ToLogRow(row));
  if (!stepped.ok()) {
    return {stepped.status().code(),
            absl::StrCat("row ", progress.rows() + 1, ": ", stepped.status().message())};
  }
  progress.set_rows(progress.rows() + 1);
  progress.set_steps(progress.steps() + (*stepped ? 1 : 0));
  return absl::OkStatus();
}

absl::Status Session::Freeze(v1::Policy& policy) {
  WARY_ASSIGN_OR_RETURN(const ExportedPolicy exported, wary::Freeze(*controller_));
  policy = ToProto(exported, controller_->config());
  return absl::OkStatus();
}

// An update is journalled a moment before it is applied, so a step from in between may now be
// refused. It then counts as a gap.
void Session::Replay(const v1::Journal& journal) {
  for (const v1::StepRequest& step : journal.steps()) Step(step).IgnoreError();
  if (journal.has_update()) Update(journal.update()).IgnoreError();
}

absl::Status Session::CheckUpdate(const v1::UpdateSessionRequest& request) const {
  WARY_ASSIGN_OR_RETURN(const Revision revision, FromProto(request));
  return Revise(controller_->config(), revision).status();
}

absl::Status Session::Update(const v1::UpdateSessionRequest& request) {
  WARY_ASSIGN_OR_RETURN(const Revision revision, FromProto(request));
  return controller_->Update(revision);
}

absl::Status Session::Evaluate(const v1::EvaluateRequest& request,
                               absl::FunctionRef<bool()> abandoned,
                               v1::EvaluateResponse& response) {
  std::size_t max_points = kMaxPoints;
  for (int i = 0; i < request.points_size(); ++i) {
    if (static_cast<std::size_t>(request.points_size()) > max_points) {
      return absl::InvalidArgumentError(
          absl::StrFormat("points has %d entries, but a call like this one takes at most %d",
                          request.points_size(), max_points));
    }
    if (abandoned()) return absl::CancelledError("the caller has gone");
    const auto answer =
        controller_->Evaluate(View(request.points(i).state()), View(request.points(i).action()));
    if (!answer.ok()) {
      return {answer.status().code(), absl::StrCat("points[", i, "].", answer.status().message())};
    }
    v1::Evaluation& result = *response.add_results();
    Fill(*answer, request.full_covariances(), result);
    if (i == 0) max_points = kMaxEvaluationBytes / result.ByteSizeLong();
  }
  return absl::OkStatus();
}

v1::Session Session::Describe(const std::string& id) {
  v1::Session message;
  message.set_session_id(id);
  *message.mutable_config() = ToProto(controller_->config());
  message.set_sequence(sequence());
  *message.mutable_report() = ToProto(controller_->MakeReport());
  return message;
}

v1::SessionSummary Session::Summarize(const std::string& id) const {
  const Config& config = controller_->config();
  v1::SessionSummary summary;
  summary.set_session_id(id);
  summary.set_state_count(static_cast<int>(config.states.size()));
  summary.set_action_count(static_cast<int>(config.actions.size()));
  summary.set_approximator(ToProto(*config.approximator));
  summary.set_mode(ToProto(config.mode));
  summary.set_sequence(sequence());
  summary.set_status(condition());
  return summary;
}

v1::Snapshot Session::Save() {
  v1::Snapshot snapshot;
  *snapshot.mutable_config() = ToProto(controller_->config());
  SaveFields(*controller_, snapshot);
  if (v1::Journal last; sequence() > 0 && last.ParseFromString(last_entry_)) {
    *snapshot.mutable_last_request() = last.steps(0);
    snapshot.mutable_last_response()->ParseFromString(last_reply_);
  }
  return snapshot;
}

}  // namespace wary
