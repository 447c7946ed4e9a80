// Refuses a call's values before anything is changed. Each error is INVALID_ARGUMENT, and names the
// field, the value and the rule.

#ifndef WARY_CORE_PROBLEM_REQUEST_CHECKS_H_
#define WARY_CORE_PROBLEM_REQUEST_CHECKS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "core/config.h"
#include "core/controller.h"

namespace wary {

// The action may be empty.
absl::Status CheckStateAndAction(const Config& config, std::span<const double> state,
                                 std::span<const double> action,
                                 std::span<const std::int32_t> missing = {});

absl::Status CheckForecast(const Config& config, int steps, std::span<const double> actions);

// `watched` says that the step before was in watch mode.
absl::Status CheckObservation(const Config& config, const Observation& observation, bool watched);

}  // namespace wary

#endif  // WARY_CORE_PROBLEM_REQUEST_CHECKS_H_
