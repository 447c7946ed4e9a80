#include "client/cli/commands/replay.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "client/cli/commands/exit_code.h"
#include "client/cli/commands/remote_session.h"
#include "core/base/status_macros.h"
#include "proto/convert.h"

namespace wary::cli {
namespace {

constexpr std::size_t kMostHindcasts = 20;

// Forecasts that follow each other, back from the last step through the later half of the steps.
// Each has as many unbroken steps before it as in it, for the memory to fill.
struct Windows {
  Windows(const std::deque<PlantStep>& steps, int horizon) {
    std::vector<int> unbroken;
    int longest = 0;
    for (const PlantStep& step : steps) {
      unbroken.push_back(step.follows && !unbroken.empty() ? unbroken.back() + 1 : 0);
      longest = std::max(longest, unbroken.back());
    }
    length = std::min(horizon, longest / 3);
    for (auto end = std::ssize(steps) - 1; length > 0 && end > 0;) {
      const bool early = 2 * (end - length) < std::ssize(steps);
      if (origins.size() == kMostHindcasts || (early && !origins.empty())) break;
      const bool fits = unbroken[end] >= 2 * length;
      end -= fits ? length : 1;
      if (fits) origins.insert(origins.begin(), end);
    }
  }

  int length = 0;
  std::vector<Index> origins;
};

void Hold(const PlantStep& step, Vector& disturbance) {
  disturbance = step.disturbance.array().isFinite().select(step.disturbance, disturbance);
}

// `disturbance` has the latest values that were read, up to the first of the steps.
absl::StatusOr<Hindcast> MakeHindcast(const Client& client, const v1::Session& copy,
                                      const Config& config, std::vector<PlantStep> steps,
                                      Vector disturbance) {
  std::vector<double> actions;
  std::vector<double> disturbances;
  for (std::size_t k = 0; k + 1 < steps.size(); ++k) {
    actions.insert(actions.end(), steps[k].action.begin(), steps[k].action.end());
    Hold(steps[k], disturbance);
    disturbances.insert(disturbances.end(), disturbance.begin(), disturbance.end());
  }
  const int length = static_cast<int>(steps.size()) - 1;
  WARY_ASSIGN_OR_RETURN(Course course,
                        AskForecast(client, copy.session_id(), length, actions, disturbances));
  // A periodic state's forecast moves by whole turns, to the side on which the state came out.
  for (int k = 0; k < length; ++k) {
    const Vector& state = steps[k + 1].state;
    const Vector read = state.array().isFinite().select(state, course.mean.col(k));
    const Vector turns =
        read - course.mean.col(k) - StateDifference(config, read, course.mean.col(k));
    for (Matrix* part : {&course.mean, &course.lower, &course.upper}) part->col(k) += turns;
  }
  return Hindcast{std::move(steps), std::move(course)};
}

// Steps the copy, after `before` if that is not null.
absl::Status Retake(const PlantStep* before, const PlantStep& step, RemoteSession& copy,
                    History* history) {
  const bool follows = before != nullptr && step.follows;
  const std::vector<double> state = Flatten(step.state);
  const std::vector<double> applied = follows ? Flatten(before->action) : std::vector<double>();
  const std::vector<double> disturbance = Flatten(step.disturbance);
  std::vector<std::int32_t> missing;
  for (std::size_t i = 0; i < state.size() + disturbance.size(); ++i) {
    const double value = i < state.size() ? state[i] : disturbance[i - state.size()];
    if (std::isnan(value)) missing.push_back(static_cast<std::int32_t>(i));
  }
  Observation observation = {.state = state,
                             .applied_action = applied,
                             .setpoint = {},
                             .episode_start = !follows,
                             .terminal = step.terminal,
                             .missing = missing,
                             .disturbance = disturbance};
  WARY_RETURN_IF_ERROR(copy.Step(observation));
  if (history == nullptr) return absl::OkStatus();
  const std::vector<double> setpoint = Flatten(TargetsOf(history->config()));
  observation.setpoint = setpoint;
  history->Add(step.number, observation, copy.answer(), step.time);
  return Interrupted() ? InterruptedError() : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Course> AskForecast(const Client& client, const std::string& id, int steps,
                                   const std::vector<double>& actions,
                                   const std::vector<double>& disturbances) {
  v1::ForecastRequest request;
  request.set_session_id(id);
  request.set_steps(steps);
  Assign(actions, request.mutable_actions());
  if (!disturbances.empty()) Assign(disturbances, request.mutable_preview()->mutable_disturbance());
  WARY_ASSIGN_OR_RETURN(const v1::ForecastResponse reply, client.Forecast(request));
  const auto columns = [&](const google::protobuf::RepeatedField<double>& rows) -> Matrix {
    return Unflatten(View(rows), steps, rows.size() / steps).transpose();
  };
  return Course{columns(reply.action()), columns(reply.predicted_state()),
                columns(reply.predicted_lower()), columns(reply.predicted_upper())};
}

absl::Status Replay::Run(const Client& client, Page& page) const {
  WARY_ASSIGN_OR_RETURN(const auto copy, RemoteSession::Import(client, snapshot));
  WARY_ASSIGN_OR_RETURN(const Config config, FromProto(copy->created().config()));
  // In any other mode it would take the actions for its own, and could raise an alarm over them.
  if (config.mode != Mode::kFrozen) WARY_RETURN_IF_ERROR(copy->SetMode(Mode::kWatch));
  const Windows windows(steps,
                        config.disturbances.empty() ? horizon : std::min(horizon, kMaxPreviewRows));
  Vector disturbance = ToVector(View(copy->created().report().disturbance()));
  if (disturbance.size() == 0) disturbance.setZero(std::ssize(config.disturbances));
  Index first = 0;
  if (watched == nullptr && !windows.origins.empty()) {
    first = std::max<Index>(windows.origins.front() - Index{3} * windows.length, 0);
  }
  for (Index k = first; k < std::ssize(steps); ++k) {
    WARY_RETURN_IF_ERROR(Retake(k > first ? &steps[k - 1] : nullptr, steps[k], *copy, watched));
    Hold(steps[k], disturbance);
    if (!std::ranges::binary_search(windows.origins, k)) continue;
    const auto origin = steps.begin() + k;
    WARY_ASSIGN_OR_RETURN(Hindcast hindcast,
                          MakeHindcast(client, copy->created(), config,
                                       {origin, origin + windows.length + 1}, disturbance));
    page.hindcasts.push_back(std::move(hindcast));
  }
  if (steps.empty() && copy->created().sequence() == 0) return absl::OkStatus();
  WARY_ASSIGN_OR_RETURN(page.outlook,
                        AskForecast(client, copy->created().session_id(), horizon, {}));
  return absl::OkStatus();
}

}  // namespace wary::cli
