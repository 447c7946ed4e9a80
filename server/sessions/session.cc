#include "server/sessions/session.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"
#include "server/storage/format1.h"
#include "server/storage/snapshot.h"

namespace wary {
namespace {

// No jump may use the numbers up: beyond the first, a step may go at most the second ahead.
constexpr std::uint64_t kFreeSequences = std::uint64_t{1} << 63;
constexpr std::uint64_t kLongestLateJump = std::uint64_t{1} << 32;

template <typename Message>
bool HasUnknownFields(const Message& message) {
  return !Message::GetReflection()->GetUnknownFields(message).empty();
}

// Scratch messages belong to the thread here, so that all its sessions share them in the caches.
// The action comes last, so an entry begins with the entry of its request alone.
void EncodeEntry(const v1::StepRequest& request, std::span<const double> action,
                 std::string& entry) {
  thread_local v1::Journal journal;
  journal.clear_steps();
  v1::StepRequest& step = *journal.add_steps();
  step.MergeFrom(request);
  step.clear_session_id();
  if (HasUnknownFields(step) || (step.has_preview() && HasUnknownFields(step.preview()))) {
    step.DiscardUnknownFields();
  }
  Assign(action, journal.mutable_actions());
  journal.SerializeToString(&entry);
}

bool HasLimit(const Signal& signal) { return signal.limit_min || signal.limit_max; }

bool HasLimitBandOrPrice(const Signal& signal) {
  return HasLimit(signal) || signal.band_min || signal.band_max || signal.price.value_or(0) != 0;
}

std::uint32_t SignalsDigest(const Config& config) {
  constexpr double kUnset = std::numeric_limits<double>::quiet_NaN();
  thread_local std::string bytes;
  bytes.clear();
  for (const auto* signals : {&config.states, &config.actions, &config.disturbances}) {
    for (const Signal& signal : *signals) {
      const std::array numbers = {signal.scale.value_or(kUnset), signal.min.value_or(kUnset),
                                  signal.max.value_or(kUnset), signal.max_rate.value_or(kUnset),
                                  signal.target.value_or(kUnset)};
      bytes.append(signal.name);
      bytes.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
      if (!HasLimitBandOrPrice(signal)) continue;
      const std::array more = {signal.limit_min.value_or(kUnset), signal.limit_max.value_or(kUnset),
                               signal.band_min.value_or(kUnset), signal.band_max.value_or(kUnset),
                               signal.price.value_or(kUnset)};
      bytes.append(reinterpret_cast<const char*>(more.data()), sizeof more);
    }
  }
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

void KeepFirstRow(const Config& config, v1::Preview& preview) {
  for (const auto& [values, signals] : {std::pair{preview.mutable_setpoint(), &config.states},
                                        {preview.mutable_disturbance(), &config.disturbances},
                                        {preview.mutable_band_min(), &config.states},
                                        {preview.mutable_band_max(), &config.states},
                                        {preview.mutable_price(), &config.actions}}) {
    values->Truncate(std::min(values->size(), static_cast<int>(signals->size())));
  }
}

bool AreActions(std::span<const double> values, std::size_t steps, const Config& config) {
  return values.size() == steps * config.actions.size() &&
         std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Create(const v1::SessionConfig& config) {
  WARY_ASSIGN_OR_RETURN(Config converted, FromProto(config));
  WARY_ASSIGN_OR_RETURN(auto controller,
                        Controller::Create(std::move(converted), Allocation::kOnDemand));
  return std::unique_ptr<Session>(new Session(std::move(controller)));
}

absl::StatusOr<std::unique_ptr<Session>> Session::Restore(const v1::Snapshot& snapshot) {
  WARY_ASSIGN_OR_RETURN(RestoredController restored, RestoreController(snapshot));
  std::unique_ptr<Session> session(new Session(std::move(restored.controller)));
  session->rebuilt_ = restored.rebuilt;
  session->steps_ = std::clamp<std::int64_t>(snapshot.record().continuity().steps(), 0, 1 << 30);
  session->passed_over_ = snapshot.passed_over();
  const v1::StepResponse& reply = snapshot.last_response();
  if (reply.sequence() == 0) return session;
  if (!AreActions(View(reply.action()), 1, session->config())) {
    return absl::DataLossError("the snapshot's last reply has no usable action");
  }
  session->sequence_ = reply.sequence();
  session->last_reply_ = reply.SerializeAsString();
  EncodeEntry(snapshot.last_request(), View(reply.action()), session->last_entry_);
  return session;
}

absl::Status Session::Step(const v1::StepRequest& request, absl::FunctionRef<void()> answered) {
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
    EncodeEntry(request, {}, entry);
    if (last_entry_.starts_with(entry)) {
      answered();
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(absl::StrFormat(
        "sequence is %d, but a different request has already used that number", sequence()));
  }
  if (request.sequence() > kFreeSequences && request.sequence() - sequence() > kLongestLateJump) {
    return absl::OutOfRangeError(absl::StrFormat(
        "sequence is %d, but above 2^63 it may be at most 2^32 ahead, and the session is at %d",
        request.sequence(), sequence()));
  }
  WARY_RETURN_IF_ERROR(Take(request));
  NoteAnswer(request, answered);
  return absl::OkStatus();
}

absl::Status Session::Take(const v1::StepRequest& request, bool is_known) {
  const std::uint64_t lost = request.sequence() - sequence() - 1;
  Observation observation = ToObservation(request, /*after_gap=*/lost > 0 || !is_known);
  observation.lost_steps = lost;
  WARY_RETURN_IF_ERROR(controller_->Step(observation));
  if (!request.setpoint().empty()) digest_.reset();
  sequence_ = request.sequence();
  ++steps_;
  return absl::OkStatus();
}

void Session::FillReply(const v1::StepRequest& request, v1::StepResponse& response) {
  Fill(controller_->answer(), request, response);
  response.set_mode(ToProto(config().mode));
  if (!digest_) {
    digest_ = SignalsDigest(config());
    limited_ = std::ranges::any_of(config().states, HasLimit);
  }
  response.set_signals_digest(*digest_);
  if (limited_) Assign(controller_->answer().limit_risk, response.mutable_limit_risk());
}

void Session::NoteAnswer(const v1::StepRequest& request, absl::FunctionRef<void()> answered) {
  thread_local v1::StepResponse response;
  FillReply(request, response);
  response.SerializeToString(&last_reply_);
  answered();
  EncodeEntry(request, controller_->answer().action, last_entry_);
}

v1::Condition Session::condition() const { return ToProto(controller_->answer().condition); }

void Session::AppendWatched(const v1::StepRequest& request, std::string& entries) {
  thread_local v1::WatchResponse watched;
  watched.clear_steps();
  v1::WatchResponse::Step& step = *watched.add_steps();
  v1::StepRequest& asked = *step.mutable_request() = request;
  asked.clear_session_id();
  asked.clear_full_covariances();
  if (asked.has_preview()) KeepFirstRow(config(), *asked.mutable_preview());
  asked.clear_setpoint();
  for (const Signal& state : controller_->config().states) {
    asked.add_setpoint(state.target.value_or(0));
  }
  FillReply(asked, *step.mutable_response());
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

// A step may be in two journals. And an update is journalled a moment before it is applied, so a
// step from in between may now be refused, and then counts as a gap.
absl::StatusOr<int> Session::Replay(std::span<const v1::Journal> journals) {
  const auto last_old = std::find_if(journals.rbegin(), journals.rend(), LacksActions);
  const int passed_over = ReplayWithoutActions({journals.begin(), last_old.base()});
  const std::size_t width = config().actions.size();
  for (const v1::Journal& journal : std::span(last_old.base(), journals.end())) {
    if (!AreActions(View(journal.actions()), journal.steps_size(), config())) {
      return absl::DataLossError("the journal is damaged: its actions do not match its steps");
    }
    for (int k = 0; k < journal.steps_size(); ++k) {
      const v1::StepRequest& step = journal.steps(k);
      if (step.sequence() <= sequence() || !Take(step).ok()) continue;
      controller_->Amend(View(journal.actions()).subspan(k * width, width));
      NoteAnswer(step);
    }
    if (journal.has_update()) Update(journal.update()).IgnoreError();
  }
  return passed_over;
}

int Session::ReplayWithoutActions(std::span<const v1::Journal> journals) {
  const std::uint64_t stored = sequence();
  const Format1Journals read = ReadFormat1(journals, stored, config().delay_steps);
  for (const Format1Entry& entry : read.entries) {
    if (entry.update != nullptr) {
      Update(*entry.update).IgnoreError();
    } else if (Take(entry.step, entry.follows).ok()) {
      NoteAnswer(entry.step);
    }
  }
  if (sequence() != stored) controller_->Amend({});
  if (read.passed_over > 0) passed_over_.Add(journals.begin(), journals.end());
  return read.passed_over;
}

absl::Status Session::CheckUpdate(const v1::UpdateSessionRequest& request) const {
  WARY_ASSIGN_OR_RETURN(const Revision revision, FromProto(request));
  return Revise(controller_->config(), revision).status();
}

absl::Status Session::Update(const v1::UpdateSessionRequest& request) {
  WARY_ASSIGN_OR_RETURN(const Revision revision, FromProto(request));
  digest_.reset();
  return controller_->Update(revision);
}

absl::Status Session::Evaluate(const v1::EvaluateRequest& request,
                               absl::FunctionRef<bool()> abandoned,
                               v1::EvaluateResponse& response) {
  const bool limited = std::ranges::any_of(config().states, HasLimit);
  std::size_t max_points = kMaxPoints;
  for (int i = 0; i < request.points_size(); ++i) {
    if (static_cast<std::size_t>(request.points_size()) > max_points) {
      return absl::InvalidArgumentError(
          absl::StrFormat("points has %d entries, but a call like this one takes at most %d",
                          request.points_size(), max_points));
    }
    if (abandoned()) return absl::CancelledError("the caller has gone");
    const v1::EvaluateRequest::Point& point = request.points(i);
    const auto answer =
        controller_->Evaluate(View(point.state()), View(point.action()), View(point.disturbance()));
    if (!answer.ok()) {
      return {answer.status().code(), absl::StrCat("points[", i, "].", answer.status().message())};
    }
    v1::Evaluation& result = *response.add_results();
    Fill(*answer, request.full_covariances(), result);
    if (limited) Assign(answer->limit_risk, result.mutable_limit_risk());
    if (i == 0) max_points = kMaxEvaluationBytes / result.ByteSizeLong();
  }
  return absl::OkStatus();
}

absl::Status Session::Forecast(const v1::ForecastRequest& request, v1::ForecastResponse& response) {
  WARY_ASSIGN_OR_RETURN(const wary::Forecast forecast,
                        controller_->MakeForecast(request.steps(), View(request.actions()),
                                                  ToPreview(request.preview())));
  response = ToProto(forecast);
  response.set_sequence(sequence());
  return absl::OkStatus();
}

bool Session::MayPlan(const v1::ForecastRequest& request) const {
  const auto plans = [](const Signal& signal) {
    return HasLimitBandOrPrice(signal) || signal.max_rate || signal.move_weight > 0;
  };
  return request.steps() > 1 && request.actions().empty() &&
         (request.has_preview() || std::ranges::any_of(config().states, plans) ||
          std::ranges::any_of(config().actions, plans));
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
  v1::Snapshot snapshot = SaveForCopy();
  SaveRecord(*controller_, snapshot);
  return snapshot;
}

v1::Snapshot Session::SaveForCopy() {
  v1::Snapshot snapshot;
  SaveCache(*controller_, snapshot);
  *snapshot.mutable_passed_over() = passed_over_;
  if (v1::Journal last; sequence() > 0 && last.ParseFromString(last_entry_)) {
    *snapshot.mutable_last_request() = last.steps(0);
    snapshot.mutable_last_response()->ParseFromString(last_reply_);
  }
  return snapshot;
}

}  // namespace wary
