#include "client/control_loop.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary {
namespace {

constexpr absl::Duration kFirstRetryPause = absl::Milliseconds(5);
constexpr absl::Duration kLongestRetryPause = absl::Milliseconds(40);
// Numbers left out after one that another caller has used: a gap at first, and more each time that
// a loop which is still running gets there sooner.
constexpr std::uint64_t kFirstMargin = 2;
constexpr std::uint64_t kLargestMargin = std::uint64_t{1} << 20;

// Stops at the last number, which the server then refuses as used.
std::uint64_t Ahead(std::uint64_t sequence, std::uint64_t steps) {
  return sequence + std::min(steps, std::numeric_limits<std::uint64_t>::max() - sequence);
}

bool Usable(std::span<const double> values, int size) {
  return std::ssize(values) == size &&
         std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

bool Readable(const Observation& observation, int size) {
  std::vector<double> readings(observation.state.begin(), observation.state.end());
  if (observation.missing.size() > readings.size()) return false;
  for (const std::int32_t index : observation.missing) {
    if (index < 0 || index >= std::ssize(readings)) return false;
    readings[index] = 0;
  }
  return Usable(readings, size);
}

bool IsEmpty(const Preview& preview) {
  return preview.setpoint.empty() && preview.disturbance.empty() && preview.band_min.empty() &&
         preview.band_max.empty() && preview.price.empty();
}

double WithinLimits(double value, const v1::Signal& action) {
  if (action.has_min()) value = std::max(value, action.min());
  if (action.has_max()) value = std::min(value, action.max());
  return value;
}

// More than a whole range beyond a limit, it is a fault of the reading, as the server too decides.
bool Believable(double applied, const v1::Signal& action) {
  return !action.has_min() || !action.has_max() ||
         std::abs(applied - WithinLimits(applied, action)) <= action.max() - action.min();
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
  request_.set_sequence(session.sequence() == 0 ? 0 : Ahead(session.sequence(), 1));
}

const Command& ControlLoop::Step(const Observation& observation) {
  const absl::Time deadline = absl::Now() + options_.deadline;
  request_.set_sequence(Ahead(request_.sequence(), observation.after_gap ? 2 : 1));
  request_.set_episode_start(observation.episode_start);
  request_.set_terminal(observation.terminal);
  Assign(observation.state, request_.mutable_state());
  request_.mutable_missing()->Assign(observation.missing.begin(), observation.missing.end());
  Assign(observation.applied_action, request_.mutable_applied_action());
  Assign(observation.setpoint, request_.mutable_setpoint());
  Assign(observation.disturbance, request_.mutable_disturbance());
  if (IsEmpty(observation.preview)) {
    request_.clear_preview();
  } else {
    Fill(observation.preview, *request_.mutable_preview());
  }
  if (!observation.setpoint.empty()) {
    setpoint_.values.assign(observation.setpoint.begin(), observation.setpoint.end());
    setpoint_.sequence = request_.sequence();
    setpoint_.given = std::chrono::steady_clock::now();
  }
  const bool applied = Usable(observation.applied_action, config_.actions_size());
  if (applied) NoteApplied(observation.applied_action);
  if (observation.episode_start) pending_.clear();
  if (observation.after_gap) in_step_ = false;

  if (!absl::IsAborted(command_.status)) command_.status = Exchange(deadline);
  for (std::uint64_t margin = kFirstMargin; Renumber(margin);
       margin = std::min(2 * margin, kLargestMargin)) {
    command_.status = Exchange(deadline);
  }
  if (absl::IsInvalidArgument(command_.status) && LooksAhead()) TryWithoutSetpoint(deadline);
  in_step_ = command_.status.ok();
  if (in_step_) {
    answered_ = request_.sequence();
    command_.action.assign(command_.reply.action().begin(), command_.reply.action().end());
    accepted_setpoint_ = setpoint_;
  } else {
    // With sound readings it was the setpoint that the server refused, and resending it would get
    // every later step refused too.
    if (absl::IsInvalidArgument(command_.status) && !LooksAhead() &&
        Readable(observation, config_.states_size()) &&
        (applied || observation.applied_action.empty())) {
      setpoint_ = std::exchange(accepted_setpoint_, {});
    }
    FallBack();
  }
  NoteCommand();
  return command_;
}

// Puts what the plant really got in the place of the last command.
void ControlLoop::NoteApplied(std::span<const double> applied) {
  std::vector<double>& last = command_.action;
  std::vector<double> believed(applied.begin(), applied.end());
  for (int i = 0; i < config_.actions_size(); ++i) {
    if (Believable(applied[i], config_.actions(i))) continue;
    if (last.empty()) return;
    believed[i] = last[i];
  }
  if (!pending_.empty()) pending_.resize(pending_.size() - last.size());
  last = std::move(believed);
  NoteCommand();
}

void ControlLoop::NoteCommand() {
  pending_.insert(pending_.end(), command_.action.begin(), command_.action.end());
  const int kept = config_.delay_steps() * config_.actions_size();
  if (std::ssize(pending_) > kept) pending_.erase(pending_.begin(), pending_.end() - kept);
}

// Moves the step past numbers that a stray call has used, or the loop that this one is taking over
// from. It never passes a stream that has come since, or two loops would drive the plant in turns.
// If a crash has lost the stray's jump, the step is out of range, and comes back down.
bool ControlLoop::Renumber(std::uint64_t margin) {
  if (!command_.reply.has_error()) return false;
  const v1::Error& error = command_.reply.error();
  const bool passable = absl::IsFailedPrecondition(command_.status) &&
                        error.session_sequence() >= request_.sequence() &&
                        (answered_ == 0 || error.stream_sequence() < request_.sequence());
  const std::uint64_t next = Ahead(error.session_sequence(), margin);
  if (!(passable || absl::IsOutOfRange(command_.status)) || next == request_.sequence()) {
    return false;
  }
  request_.set_sequence(next);
  answered_ = std::min(answered_, error.session_sequence());
  if (setpoint_.sequence > answered_) setpoint_.sequence = next;
  in_step_ = false;
  return true;
}

bool ControlLoop::LooksAhead() const {
  return request_.has_preview() || !request_.disturbance().empty() ||
         !config_.disturbances().empty();
}

// Only the server can judge a preview. So to learn whether it was the reminder that it refused,
// this asks again without it. A step's own setpoint is put to that test as the next one's reminder.
void ControlLoop::TryWithoutSetpoint(absl::Time deadline) {
  if (in_step_ || !request_.setpoint().empty() || setpoint_.values.empty()) return;
  Setpoint doubted = std::exchange(setpoint_, {});
  command_.status = Exchange(deadline);
  setpoint_ = command_.status.ok() ? accepted_setpoint_ : std::move(doubted);
}

absl::Status ControlLoop::Exchange(absl::Time deadline) {
  const bool sent_plain = in_step_;
  if (sent_plain) {
    absl::Status status = Try(request_, deadline);
    if (stream_) return status;
  }
  absl::Status status = absl::DeadlineExceededError("the server did not answer in time");
  for (absl::Duration pause = kFirstRetryPause; absl::Now() < deadline; pause *= 2) {
    status = TryWithReminders(deadline);
    // The number is taken, so the first attempt did arrive, and only it can fetch its reply.
    if (sent_plain && absl::IsFailedPrecondition(status)) status = Try(request_, deadline);
    if (stream_ || absl::IsUnauthenticated(status)) break;
    pause = std::min(pause, kLongestRetryPause);
    absl::SleepFor(std::min(pause, deadline - absl::Now()));
  }
  return status;
}

absl::Status ControlLoop::TryWithReminders(absl::Time deadline) {
  v1::StepRequest request = request_;
  if (request.applied_action().empty()) Assign(command_.action, request.mutable_applied_action());
  Assign(pending_, request.mutable_pending_actions());
  if (request.setpoint().empty() && !setpoint_.values.empty()) {
    // The age would go stale while the request waited for a connection.
    if (!stream_) WARY_RETURN_IF_ERROR(client_.AwaitConnection(deadline));
    const std::chrono::duration<double> age = std::chrono::steady_clock::now() - setpoint_.given;
    v1::Reminder& reminder = *request.mutable_reminder();
    Assign(setpoint_.values, reminder.mutable_setpoint());
    reminder.set_sequence(setpoint_.sequence);
    reminder.set_age_seconds(age.count());
  }
  return Try(request, deadline);
}

// Leaves stream_ empty if the step is worth retrying: the stream broke, or the server cannot answer
// for now, and a proxy may route a new stream to one that can.
absl::Status ControlLoop::Try(const v1::StepRequest& request, absl::Time deadline) {
  if (!stream_) stream_ = client_.OpenStream(/*wait_for_server=*/true, request.session_id());
  absl::Status status = stream_->Send(request, deadline);
  if (status.ok()) status = stream_->Receive(command_.reply, deadline);
  const bool replied = status.ok();
  if (replied) status = RefusalIn(command_.reply);
  if (!replied) command_.reply.Clear();
  if (!replied || absl::IsUnavailable(status)) stream_.reset();
  return status;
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
