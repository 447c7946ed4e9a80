#include "core/runtime/request_checks.h"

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
                         const std::vector<Signal>& signals, Need need) {
  if (values.empty() && need == Need::kOptional) return absl::OkStatus();
  if (values.size() != signals.size()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has %d values, but must have %d", std::string(field), values.size(), signals.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    return absl::InvalidArgumentError(absl::StrFormat("%s[%d] (%s) is %g, but must be finite",
                                                      std::string(field), i, signals[i].name,
                                                      values[i]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckStateAndAction(const Config& config, std::span<const double> state,
                                 std::span<const double> action) {
  WARY_RETURN_IF_ERROR(CheckValues("state", state, config.states, Need::kRequired));
  return CheckValues("action", action, config.actions, Need::kOptional);
}

absl::Status CheckObservation(const Config& config, const Observation& observation, bool watched) {
  WARY_RETURN_IF_ERROR(CheckValues("state", observation.state, config.states, Need::kRequired));
  WARY_RETURN_IF_ERROR(
      CheckValues("applied_action", observation.applied_action, config.actions, Need::kOptional));
  if (!observation.setpoint.empty())
    WARY_RETURN_IF_ERROR(CheckSetpoint(config, observation.setpoint));
  if (watched && config.mode == Mode::kWatch && observation.applied_action.empty() &&
      !observation.episode_start) {
    return absl::InvalidArgumentError("applied_action is empty, but must be given in watch mode");
  }
  return absl::OkStatus();
}

}  // namespace wary
