#include "client/control_loop.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary {
namespace {

constexpr absl::Duration kFirstRetryPause = absl::Milliseconds(5);
constexpr absl::Duration kLongestRetryPause = absl::Milliseconds(40);

bool Usable(std::span<const double> values, int size) {
  return std::ssize(values) == size &&
         std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

double WithinLimits(double value, const v1::Signal& action) {
  if (action.has_min()) value = std::max(value, action.min());
  if (action.has_max()) value = std::min(value, action.max());
  return value;
}

absl::Status CheckSafeAction(std::span<const double> values, const v1::SessionConfig& config) {
  if (values.empty()) return absl::OkStatus();
  if (!Usable(values, config.actions_size())) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "safe_action must have %d finite values, one per action", config.actions_size()));
  }
  for (int i = 0; i < config.actions_size(); ++i) {
    if (WithinLimits(values[i], config.actions(i)) == values[i]) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "safe_action[%d] is %g, but it must lie within the action's limits", i, values[i]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ControlLoop> ControlLoop::Attach(Client client, const std::string& session_id,
                                                LoopOptions options) {
  WARY_ASSIGN_OR_RETURN(const v1::Session session, client.GetSession(session_id));
  WARY_RETURN_IF_ERROR(CheckSafeAction(options.safe_action, session.config()));
  return ControlLoop(std::move(client), session, std::move(options));
}

ControlLoop::ControlLoop(Client client, const v1::Session& session, LoopOptions options)
    : client_(std::move(client)), options_(std::move(options)), config_(session.config()) {
  request_.set_session_id(session.session_id());
  request_.set_sequence(session.sequence() == 0 ? 0 : session.sequence() + 1);
}

const Command& ControlLoop::Step(const Observation& observation) {
  const absl::Time deadline = absl::Now() + options_.deadline;
  request_.set_sequence(request_.sequence() + (observation.after_gap ? 2 : 1));
  request_.set_episode_start(observation.episode_start);
  request_.set_terminal(observation.terminal);
  Assign(observation.state, request_.mutable_state());
  Assign(observation.applied_action, request_.mutable_applied_action());
  Assign(observation.setpoint, request_.mutable_setpoint());
  if (!observation.setpoint.empty()) {
    setpoint_.assign(observation.setpoint.begin(), observation.setpoint.end());
  }
  const bool applied = Usable(observation.applied_action, config_.actions_size());
  if (applied) {
    command_.action.assign(observation.applied_action.begin(), observation.applied_action.end());
  }
  if (observation.after_gap) in_step_ = false;

  if (!absl::IsAborted(command_.status)) command_.status = Exchange(deadline);
  // The loop that this one is taking over from has used more numbers since Attach().
  for (int shift = 4; !answered_ && absl::IsFailedPrecondition(command_.status) && shift < 40;
       ++shift) {
    request_.set_sequence(request_.sequence() + (std::uint64_t{1} << shift));
    command_.status = Exchange(deadline);
  }
  in_step_ = command_.status.ok();
  if (in_step_) {
    answered_ = true;
    command_.action.assign(command_.reply.action().begin(), command_.reply.action().end());
    accepted_setpoint_ = setpoint_;
    return command_;
  }
  // With sound readings it was the setpoint that the server refused, and resending it would get
  // every later step refused too.
  if (absl::IsInvalidArgument(command_.status) &&
      Usable(observation.state, config_.states_size()) &&
      (applied || observation.applied_action.empty())) {
    setpoint_ = std::exchange(accepted_setpoint_, {});
  }
  FallBack();
  return command_;
}

absl::Status ControlLoop::Exchange(absl::Time deadline) {
  bool sent_plain = false;
  if (in_step_) {
    absl::Status status = Try(request_, deadline);
    if (stream_) return status;
    sent_plain = true;
  }
  const v1::StepRequest reminded = WithReminders();
  absl::Status status = absl::DeadlineExceededError("the server did not answer in time");
  for (absl::Duration pause = kFirstRetryPause; absl::Now() < deadline; pause *= 2) {
    status = Try(reminded, deadline);
    // The number is taken, so the first attempt did arrive, and only it can fetch its reply.
    if (sent_plain && absl::IsFailedPrecondition(status)) status = Try(request_, deadline);
    if (stream_ || absl::IsUnauthenticated(status)) break;
    pause = std::min(pause, kLongestRetryPause);
    absl::SleepFor(std::min(pause, deadline - absl::Now()));
  }
  return status;
}

// Leaves stream_ empty if the step is worth retrying: the stream broke, or the server cannot answer
// for now, and a proxy may route a new stream to one that can.
absl::Status ControlLoop::Try(const v1::StepRequest& request, absl::Time deadline) {
  if (!stream_) stream_ = client_.OpenStream(/*wait_for_server=*/true, request.session_id());
  absl::Status status = stream_->Send(request, deadline);
  if (status.ok()) status = stream_->Receive(command_.reply, deadline);
  const bool replied = status.ok();
  if (replied) status = RefusalIn(command_.reply);
  if (!replied || absl::IsUnavailable(status)) stream_.reset();
  return status;
}

v1::StepRequest ControlLoop::WithReminders() const {
  v1::StepRequest request = request_;
  Assign(setpoint_, request.mutable_setpoint());
  if (request.applied_action().empty()) Assign(command_.action, request.mutable_applied_action());
  return request;
}

void ControlLoop::FallBack() {
  const bool first = command_.action.empty();
  command_.action.resize(config_.actions_size());
  for (int i = 0; i < config_.actions_size(); ++i) {
    const v1::Signal& signal = config_.actions(i);
    double& action = command_.action[i];
    const double held = first ? signal.target() : action;
    const double goal = options_.safe_action.empty() ? held : options_.safe_action[i];
    const double rate = signal.has_max_rate() && !first ? signal.max_rate() : HUGE_VAL;
    action = WithinLimits(std::clamp(goal, held - rate, held + rate), signal);
  }
}

}  // namespace wary
