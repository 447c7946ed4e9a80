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
                         std::span<const std::int32_t> ignored = {}, std::size_t first = 0) {
  if (values.empty() && need == Need::kOptional) return absl::OkStatus();
  if (values.size() != signals.size()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has %d values, but must have %d", std::string(field), values.size(), signals.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) ||
        std::ranges::count(ignored, static_cast<std::int32_t>(first + i)) > 0)
      continue;
    return absl::InvalidArgumentError(absl::StrFormat("%s[%d] (%s) is %g, but must be finite",
                                                      std::string(field), i, signals[i].name,
                                                      values[i]));
  }
  return absl::OkStatus();
}

absl::Status CheckReading(const Config& config, std::span<const double> state,
                          std::span<const double> disturbance,
                          std::span<const std::int32_t> missing) {
  const auto states = std::ssize(config.states) + std::ssize(config.disturbances);
  const bool more = !config.disturbances.empty();
  if (std::ssize(missing) > states) {
    return absl::InvalidArgumentError(
        absl::StrFormat("missing has %d entries, but there are only %d states%s", missing.size(),
                        states, more ? " and disturbances" : ""));
  }
  for (std::size_t k = 0; k < missing.size(); ++k) {
    if (missing[k] >= 0 && missing[k] < states) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("missing[%d] is %d, but must be the index of a state%s, from 0 to %d", k,
                        missing[k], more ? " or a disturbance" : "", states - 1));
  }
  WARY_RETURN_IF_ERROR(CheckValues("state", state, config.states, Need::kRequired, missing));
  return CheckValues("disturbance", disturbance, config.disturbances, Need::kOptional, missing,
                     config.states.size());
}

// The values of a signal that is `ignored` may be anything.
absl::Status CheckRows(const char* field, std::span<const double> values,
                       const std::vector<Signal>& signals, int most_rows,
                       bool (*ignored)(const Signal&) = nullptr) {
  const std::size_t row = signals.size();
  if (values.size() > row * most_rows || (row > 0 && values.size() % row != 0)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has %d values, but must have at most %d whole rows of %d", field,
                        values.size(), most_rows, row));
  }
  for (std::size_t k = 0; k < values.size(); ++k) {
    if (std::isfinite(values[k]) || (ignored != nullptr && ignored(signals[k % row]))) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%s[%d] is %g, but must be finite", field, k, values[k]));
  }
  return absl::OkStatus();
}

absl::Status CheckBandPreview(const Config& config, const Preview& preview) {
  const std::size_t n = config.states.size();
  const auto lacks_min = [](const Signal& state) { return !state.band_min; };
  const auto lacks_max = [](const Signal& state) { return !state.band_max; };
  WARY_RETURN_IF_ERROR(
      CheckRows("preview.band_min", preview.band_min, config.states, kMaxPreviewRows, lacks_min));
  WARY_RETURN_IF_ERROR(
      CheckRows("preview.band_max", preview.band_max, config.states, kMaxPreviewRows, lacks_max));
  for (std::size_t k = 0; k < std::max(preview.band_min.size(), preview.band_max.size()); ++k) {
    const Signal& state = config.states[k % n];
    if (!state.band_min || !state.band_max) continue;
    const auto side = [&](std::span<const double> rows, double otherwise) {
      return rows.empty() ? otherwise : rows[std::min(k, rows.size() - n + k % n)];
    };
    const double min = side(preview.band_min, *state.band_min);
    const double max = side(preview.band_max, *state.band_max);
    if (min <= max) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "in row %d of the preview, band_min of %s is %g, but must not be above its band_max, %g",
        k / n, state.name, min, max));
  }
  return absl::OkStatus();
}

absl::Status CheckPreview(const Config& config, const Preview& preview) {
  const auto banded = [](const Signal& state) { return state.band_min || state.band_max; };
  WARY_RETURN_IF_ERROR(
      CheckRows("preview.setpoint", preview.setpoint, config.states, kMaxPreviewRows, banded));
  WARY_RETURN_IF_ERROR(CheckTargets(config, "preview.setpoint", preview.setpoint));
  WARY_RETURN_IF_ERROR(
      CheckRows("preview.disturbance", preview.disturbance, config.disturbances, kMaxPreviewRows));
  WARY_RETURN_IF_ERROR(CheckRows("preview.price", preview.price, config.actions, kMaxPreviewRows));
  return CheckBandPreview(config, preview);
}

}  // namespace

absl::Status CheckForecast(const Config& config, int steps, std::span<const double> actions,
                           const Preview& preview) {
  if (steps < 1 || steps > kMaxForecastSteps) {
    return absl::InvalidArgumentError(
        absl::StrFormat("steps is %d, but must be from 1 to %d", steps, kMaxForecastSteps));
  }
  WARY_RETURN_IF_ERROR(CheckRows("actions", actions, config.actions, steps));
  return CheckPreview(config, preview);
}

absl::Status CheckRow(const Config& config, const LogRow& row) {
  WARY_RETURN_IF_ERROR(CheckReading(config, row.state, row.disturbance, row.missing));
  return CheckValues("action", row.action, config.actions, Need::kOptional);
}

absl::Status CheckObservation(const Config& config, const Observation& observation, bool watched) {
  WARY_RETURN_IF_ERROR(
      CheckReading(config, observation.state, observation.disturbance, observation.missing));
  WARY_RETURN_IF_ERROR(
      CheckValues("applied_action", observation.applied_action, config.actions, Need::kOptional));
  WARY_RETURN_IF_ERROR(CheckRows("pending_actions", observation.pending_actions, config.actions,
                                 config.delay_steps));
  WARY_RETURN_IF_ERROR(CheckPreview(config, observation.preview));
  if (!observation.setpoint.empty())
    WARY_RETURN_IF_ERROR(CheckSetpoint(config, observation.setpoint));
  if (watched && config.mode == Mode::kWatch && observation.applied_action.empty() &&
      !observation.episode_start) {
    return absl::InvalidArgumentError("applied_action is empty, but must be given in watch mode");
  }
  return absl::OkStatus();
}

}  // namespace wary
