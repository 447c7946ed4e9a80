// What passes in and out of a Controller. Everything is in the user's own units, and matrices are
// row-major.

#ifndef WARY_CORE_TYPES_H_
#define WARY_CORE_TYPES_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace wary {

// Where several hold, the first of these is reported: out of region, plant changed, cannot be
// stabilised, sensor fault, limit at risk, poor control, saturated, learning.
enum class Condition : std::uint8_t {
  kNominal,
  kLearning,            // The model's ignorance still matters beside the plant's noise.
  kSaturated,           // A limit or max_rate holds the action back.
  kCannotBeStabilised,  // No gain stabilises the plant as learned so far.
  kPlantChanged,        // The plant stopped matching the model, and is being learned again.
  kOutOfRegion,         // A state is outside its range.
  kSensorFault,         // A reading is stuck, or has been missing for too long to estimate.
  kPoorControl,         // The loop does far worse than its model promises.
  kLimitAtRisk,         // No action keeps the chance of crossing a limit within the risk.
};

// Why a step taught nothing.
enum class DataFault : std::uint8_t {
  kNone,
  kOutlier,           // The reading is far from its prediction: a spike or a kick.
  kStuckSensor,       // A state that used to vary repeats itself exactly.
  kUpdateUndone,      // Learning from the reading would have left the range of a double.
  kImpossibleAction,  // An action said to be applied is more than one range beyond a limit.
};

// What is known of the steps ahead, for one call only. Each is empty, or has up to kMaxPreviewRows
// rows with a value for each signal of its kind. Row 0 is this step, and the last row holds.
struct Preview {
  std::span<const double> setpoint = {};
  std::span<const double> disturbance = {};
  // The values of states without that side of a band are ignored, and may be NaN.
  std::span<const double> band_min = {};
  std::span<const double> band_max = {};
  std::span<const double> price = {};
};

struct Observation {
  std::span<const double> state;
  std::span<const double> applied_action;  // Empty: the last action, as given.
  std::span<const double> setpoint;        // Empty: unchanged.
  bool episode_start = false;              // The state does not follow from the last action.
  bool after_gap = false;                  // Steps were lost since the last one.
  bool terminal = false;                   // The episode ends in this state.
  // The states with no reading, counting on through the disturbances. Their values are ignored, and
  // may be NaN.
  std::span<const std::int32_t> missing = {};
  // After a gap, how many steps were lost, if that is known.
  std::uint64_t lost_steps = 0;
  // The commands in the delay, oldest first: at most delay_steps rows. Empty: as far as known.
  std::span<const double> pending_actions = {};
  std::span<const double> disturbance = {};  // Empty: the last values hold.
  Preview preview = {};
};

// One row of a log: a reading, and the command that was given in answer to it.
struct LogRow {
  std::span<const double> state;
  std::span<const double> action;  // Empty: unknown, so the next row does not follow from this.
  bool episode_start = false;      // The state does not follow from the last row.
  bool terminal = false;           // The episode ends in this state.
  std::span<const std::int32_t> missing = {};  // As in Observation.
  std::span<const double> disturbance = {};    // Empty: the last row's values hold.
};

// An action, and the next state expected after it.
struct Answer {
  std::vector<double> action;
  std::vector<double> action_stddev;
  std::vector<double> predicted_state;
  std::vector<double> predicted_lower;  // With predicted_upper, a 95% interval for each state.
  std::vector<double> predicted_upper;
  std::vector<double> noise_stddev;  // The plant's own noise.
  std::vector<double> model_stddev;  // What is not yet learned.
  std::vector<double> costate;       // λ(x), the gradient of the cost to go.
  // Per state, the chance of being beyond a limit at the worst step ahead. 0 without a limit.
  std::vector<double> limit_risk;
  std::vector<double> action_covariance;
  std::vector<double> noise_covariance;
  std::vector<double> model_covariance;
  Condition condition = Condition::kLearning;
  DataFault data_fault = DataFault::kNone;
  bool fallback = false;  // The fallback gain chose the action.
};

// x ↦ state_matrix x + action_matrix u + offset, while the disturbances keep their latest values.
struct AffineMap {
  std::vector<double> state_matrix;
  std::vector<double> action_matrix;
  std::vector<double> offset;
};

// The readings expected over the coming steps, a row for each.
struct Forecast {
  std::vector<double> action;  // Row k is the command that is sent before row k's reading.
  std::vector<double> predicted_state;
  std::vector<double> predicted_lower;  // With predicted_upper, a 95% interval for each reading.
  std::vector<double> predicted_upper;
};

// What a session with memory keeps of the past: a vector z that is 0 at rest. With y the readings,
// u the actions as applied, and a prime for the next step,
//   z' = transition z + from_reading (y' − y) + from_action (u − last u).
struct MemoryFilter {
  int size = 0;  // Of z. 0 without memory.
  std::vector<double> transition, from_reading, from_action;
};

// What the past adds to a Report's model and gain. With e = y − steady_state, the part of z that
// the latest reading does not account for is r = z − from_reading e, and v = last u −
// steady_action:
//   y' = model(y, u) + effect r + last_action_effect v
//   u  = steady_action + gain e + memory_gain r + last_action_gain v
struct Memory {
  MemoryFilter filter;
  std::vector<double> effect, last_action_effect;
  std::vector<double> memory_gain, last_action_gain;
};

// How one state follows a lasting change of one action, by the learned model.
struct Response {
  int dead_steps = 0;  // Beyond the one step that any action takes.
  // Both unset if the state does not settle: it integrates, or is unstable.
  std::optional<double> gain;         // The state's final change, for a change of 1 in the action.
  std::optional<int> settling_steps;  // Until it stays within 5% of that.
};

enum class ModelKind : std::uint8_t {
  kAffine,
  kRbf,
  kMemory,     // Linear in past readings and actions.
  kRbfMemory,  // RBF networks on the same.
};

constexpr bool HasMemory(ModelKind kind) {
  return kind == ModelKind::kMemory || kind == ModelKind::kRbfMemory;
}

enum class PolicyKind : std::uint8_t {
  kRegulator,  // An affine critic and actor.
  kGrid,       // Units that cover the region, around a regulator.
  kPath,       // iLQG, ending in a critic along kept paths.
  kStepTest,   // No feedback yet: the actions are stepped up and down until their effect shows.
};

// What has been learned, linearised at the steady state:
//   x' = model(x, u) + Σₖ ξₖ noise_terms[k](x, u) + w,   Var ξₖ = 1,   Cov w = additive_covariance
//   u  = steady_action + gain (x − steady_state)
struct Report {
  std::int64_t steps = 0;
  Condition condition = Condition::kLearning;
  ModelKind model_kind = ModelKind::kAffine;  // With policy_kind, the networks that answer now.
  PolicyKind policy_kind = PolicyKind::kRegulator;
  // A policy with memory keeps to max_rate by looking ahead, because clipping it would oscillate.
  bool plans_rates = false;
  AffineMap model;
  std::vector<AffineMap> noise_terms;
  std::vector<double> additive_covariance;
  std::vector<double> gain;
  std::vector<double> steady_state;
  std::vector<double> steady_action;
  // m×m: the curvature of the cost to go in the action, up to a factor.
  std::vector<double> action_curvature;
  // Linear networks without memory: the action at the steady state if there were no limits, after
  // the commands that are now in the delay. Past a limit where that keeps the plant from its
  // setpoint.
  std::vector<double> unlimited_action;
  // 1 − the growth per step of the state's second moment under the gain. Positive means stable.
  double stability_margin = 0;

  Memory memory;                    // Empty unless model_kind says so.
  std::vector<Response> responses;  // n×m.
  // Each disturbance's latest value, and how each state follows a lasting change of it.
  std::vector<double> disturbance;
  std::vector<Response> disturbance_responses;
  // What holds the session back and what to do about it, a sentence or two each.
  std::vector<std::string> advice;

  // Per state, of recent prediction errors divided by their predicted deviation.
  std::vector<double> skewness;
  std::vector<double> kurtosis;  // 3 for a Gaussian.
  std::vector<double> coverage;  // The share that fell inside the 95% interval.

  std::int64_t outliers = 0;
  std::int64_t plant_changes = 0;
  std::int64_t undone_updates = 0;
};

}  // namespace wary

#endif  // WARY_CORE_TYPES_H_
