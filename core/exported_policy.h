// A controller's policy as plain numbers, which act without it. In the user's own units; matrices
// are row-major. docs/take-away.md gives the rule that evaluates it.

#ifndef WARY_CORE_EXPORTED_POLICY_H_
#define WARY_CORE_EXPORTED_POLICY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "core/controller.h"

namespace wary {

// With e = x − steady_state, the short way round for a periodic state.
struct ExportedPolicy {
  std::vector<double> steady_state;
  bool only_within_ranges = false;

  // Linear networks: the action within its limits that is nearest, as `curvature` measures, to
  //   base_action + gain e + pending_gain (the commands still in the delay, latest first).
  std::vector<double> base_action, gain, pending_gain, curvature;

  // With memory, the same with the rates among the limits, and in place of pending_gain's term
  //   memory_gain z + last_action_gain (the last action).
  MemoryFilter memory;
  std::vector<double> memory_gain, last_action_gain;

  // RBF networks: the actions at each node of a grid over e, interpolated linearly between them.
  std::vector<std::vector<double>> axes;
  std::vector<double> table;

  // The largest difference of any action from Evaluate()'s, in that action's scales, at random
  // states: its median, 95th percentile and maximum.
  double median_error = 0, high_error = 0, worst_error = 0;
};

// Freezes and steps the controller, so give it a copy. FAILED_PRECONDITION, naming the cause, if
// the result would not be faithful to it.
absl::StatusOr<ExportedPolicy> Freeze(Controller& copy);

}  // namespace wary

#endif  // WARY_CORE_EXPORTED_POLICY_H_
