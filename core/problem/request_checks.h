// Refuses a call's values before anything is changed. Each error is INVALID_ARGUMENT, and names the
// field, the value and the rule.

#ifndef WARY_CORE_PROBLEM_REQUEST_CHECKS_H_
#define WARY_CORE_PROBLEM_REQUEST_CHECKS_H_

#include <span>

#include "absl/status/status.h"
#include "core/config.h"
#include "core/types.h"

namespace wary {

absl::Status CheckRow(const Config& config, const LogRow& row);

absl::Status CheckForecast(const Config& config, int steps, std::span<const double> actions,
                           const Preview& preview);

// `watched` says that the step before was in watch mode.
absl::Status CheckObservation(const Config& config, const Observation& observation, bool watched);

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_REQUEST_CHECKS_H_
