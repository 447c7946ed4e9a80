#include "core/problem/request_checks.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/base/status_macros.h"

namespace wary {
namespace {

enum class Need : std::uint8_t { kRequired, kOptional };

absl::Status CheckValues(std::string_view field, std::span<const double> values,
                         const std::vector<Signal>& signals, Need need,
                         std::span<const std::int32_t> ignored = {}) {
  if (values.empty() && need == Need::kOptional) return absl::OkStatus();
  if (values.size() != signals.size()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has %d values, but must have %d", std::string(field), values.size(), signals.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) || std::ranges::count(ignored, static_cast<std::int32_t>(i)) > 0)
      continue;
    return absl::InvalidArgumentError(absl::StrFormat("%s[%d] (%s) is %g, but must be finite",
                                                      std::string(field), i, signals[i].name,
                                                      values[i]));
  }
  return absl::OkStatus();
}

absl::Status CheckReading(const Config& config, std::span<const double> state,
                          std::span<const std::int32_t> missing) {
  const auto states = std::ssize(config.states);
  if (std::ssize(missing) > states) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "missing has %d entries, but there are only %d states", missing.size(), states));
  }
  for (std::size_t k = 0; k < missing.size(); ++k) {
    if (missing[k] >= 0 && missing[k] < states) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("missing[%d] is %d, but must be the index of a state, from 0 to %d", k,
                        missing[k], states - 1));
  }
  return CheckValues("state", state, config.states, Need::kRequired, missing);
}

absl::Status CheckActionRows(const Config& config, const char* field,
                             std::span<const double> values, int most_rows) {
  const std::size_t row = config.actions.size();
  if (values.size() % row != 0 || values.size() / row > static_cast<std::size_t>(most_rows)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has %d values, but must have at most %d whole rows of %d", field,
                        values.size(), most_rows, row));
  }
  const auto bad =
      std::ranges::find_if_not(values, [](double value) { return std::isfinite(value); });
  if (bad == values.end()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("%s[%d] is %g, but must be finite", field, bad - values.begin(), *bad));
}

}  // namespace

absl::Status CheckForecast(const Config& config, int steps, std::span<const double> actions) {
  if (steps < 1 || steps > kMaxForecastSteps) {
    return absl::InvalidArgumentError(
        absl::StrFormat("steps is %d, but must be from 1 to %d", steps, kMaxForecastSteps));
  }
  return CheckActionRows(config, "actions", actions, steps);
}

absl::Status CheckStateAndAction(const Config& config, std::span<const double> state,
                                 std::span<const double> action,
                                 std::span<const std::int32_t> missing) {
  WARY_RETURN_IF_ERROR(CheckReading(config, state, missing));
  return CheckValues("action", action, config.actions, Need::kOptional);
}

absl::Status CheckObservation(const Config& config, const Observation& observation, bool watched) {
  WARY_RETURN_IF_ERROR(CheckReading(config, observation.state, observation.missing));
  WARY_RETURN_IF_ERROR(
      CheckValues("applied_action", observation.applied_action, config.actions, Need::kOptional));
  WARY_RETURN_IF_ERROR(
      CheckActionRows(config, "pending_actions", observation.pending_actions, config.delay_steps));
  if (!observation.setpoint.empty())
    WARY_RETURN_IF_ERROR(CheckSetpoint(config, observation.setpoint));
  if (watched && config.mode == Mode::kWatch && observation.applied_action.empty() &&
      !observation.episode_start) {
    return absl::InvalidArgumentError("applied_action is empty, but must be given in watch mode");
  }
  return absl::OkStatus();
}

}  // namespace wary
