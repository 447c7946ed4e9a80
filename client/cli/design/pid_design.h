// The best PI and PID for a single loop, on the model that a session has learned.
// docs/take-away.md gives the method.

#ifndef WARY_CLIENT_CLI_DESIGN_PID_DESIGN_H_
#define WARY_CLIENT_CLI_DESIGN_PID_DESIGN_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "client/cli/design/loop_spectrum.h"
#include "client/plants/pid.h"
#include "core/config.h"
#include "core/types.h"

namespace wary::cli {

// That of the usual tuning rules. It leaves room for the model's error below 2, the usual limit.
inline constexpr double kDefaultMaxPeak = 1.6;

struct PidDesign {
  struct Choice {
    PidTuning tuning;
    LoopScore score;
  };
  // Each has the least product of its three costs, with both peaks within the bound. Unset: none
  // is stable within the bound.
  std::optional<Choice> pi, pid;
  LoopScore policy;  // The session's own.
};

// FAILED_PRECONDITION, naming the cause, unless the session is a single loop with a linear model
// that it has learned, and that a PID can hold within `max_peak`. The config must be resolved.
// `live_steps` leaves out the rows of logs.
absl::StatusOr<PidDesign> DesignPid(const Config& config, const Report& report,
                                    std::uint64_t live_steps, double max_peak = kDefaultMaxPeak);

}  // namespace wary::cli

#endif  // WARY_CLIENT_CLI_DESIGN_PID_DESIGN_H_
