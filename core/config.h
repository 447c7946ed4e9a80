// What a user says about a plant: its signals and their costs, in the user's own units.
// Matrices are row-major, and empty when not given. Gains are u = Kx.

#ifndef WARY_CORE_CONFIG_H_
#define WARY_CORE_CONFIG_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace wary {

inline constexpr int kMaxStates = 64;
inline constexpr int kMaxActions = 32;
inline constexpr int kMaxDisturbances = 16;
inline constexpr int kMaxRbfStates = 16;
inline constexpr int kMaxRbfActions = 8;  // With the disturbances.
// Up to here a session finds out whether the past matters, and then controls from its memory.
inline constexpr int kMaxMemoryStates = 16;
inline constexpr int kMaxMemoryActions = 8;
inline constexpr int kMaxDelaySteps = 100;
inline constexpr int kMaxForecastSteps = 2000;
inline constexpr int kMaxPreviewRows = 500;

// Whether a grid can cover the whole region, so that RBF networks are planned and exported on one.
// The inputs are the actions and the disturbances.
inline constexpr int kMaxGridStates = 2;
constexpr bool FitsAGrid(std::int64_t states, std::int64_t inputs) {
  return states <= kMaxGridStates && inputs <= 3;
}

// One state, action or disturbance. Its cost per step is weight × (value − target)². A disturbance
// has only a name and a scale.
struct Signal {
  std::string name;  // Empty: x1, x2, …; u1, u2, …; or d1, d2, …
  // State: typical size of a deviation. Action: size of a harmless probe.
  // Unset: a quarter of the range, else 1.
  std::optional<double> scale;
  // State: the operating region. Action: hard limits. Either may stand alone.
  std::optional<double> min;
  std::optional<double> max;
  std::optional<double> weight;  // Unset: 1 / scale².
  // State: the setpoint; unset, 0, or the middle of a range that excludes 0.
  // Action: the free value; unset, the steady action that holds the setpoint, learned.
  std::optional<double> target;
  bool periodic = false;           // States only: wraps over [min, max).
  std::optional<double> max_rate;  // Actions only: the largest change per step.
  // Actions only: each step also costs move_weight × (the action's change)².
  // Unset: the action's own weight in a session with memory, else 0.
  std::optional<double> move_weight = {};
  // States only: not to be crossed, but for the config's `risk`. Either may stand alone.
  std::optional<double> limit_min = {};
  std::optional<double> limit_max = {};
  // States only: no cost between them, and weight × distance² outside. Either may stand alone. They
  // replace the target, which is resolved to a point of the band and ignores setpoints.
  std::optional<double> band_min = {};
  std::optional<double> band_max = {};
  std::optional<double> price = {};  // Actions only: each step also costs price × value.
};

// Which error terms Theorems 1 and 2 keep.
enum class Method : std::uint8_t {
  kProbabilistic,  // The model's error and the actor's.
  kCautious,       // The model's error alone.
  kConventional,   // Neither.
};

enum class Approximator : std::uint8_t { kLinear, kRbf };

enum class Mode : std::uint8_t {
  kControl,  // Acts, probes and learns.
  kWatch,    // Learns from applied_action while another controller drives.
  kFrozen,   // Acts without probing, and learns nothing.
};

struct Config {
  std::vector<Signal> states;
  std::vector<Signal> actions;
  std::uint64_t seed = 0;
  std::optional<double> discount;  // In (0, 1]. Unset: the approximator's default.
  int delay_steps = 0;
  Method method = Method::kProbabilistic;
  // Unset: RBF where every state has a range and the size allows, else linear.
  std::optional<Approximator> approximator;
  Mode mode = Mode::kControl;

  // The paper's O (n×n, semidefinite) and G (m×m, definite), each instead of its signals' weights.
  std::vector<double> state_cost;
  std::vector<double> action_cost;

  // m×n, on the state's deviation from the setpoint. Drives until the learner knows better.
  std::vector<double> initial_gain;
  // A guess at x' = Ax + Bu in deviations from the targets: n×n and n×m, both or neither.
  std::vector<double> initial_state_matrix;
  std::vector<double> initial_action_matrix;
  // m×n, on the state's deviation from the setpoint. Drives while a state is outside its range.
  std::vector<double> fallback_gain;

  std::optional<double> period_seconds = {};  // Only for showing times. Unset: they are in steps.

  std::vector<Signal> disturbances = {};  // Measured, and not controlled.
  // The chance per step of crossing each limit that may be accepted. From 1e-9 to 0.25. Unset:
  // 0.001.
  std::optional<double> risk = {};
};

// A change to a running controller. Whatever is unset or empty stays as it is.
struct Revision {
  struct SignalChange {
    std::string name;
    std::optional<double> weight;
    std::optional<double> target;
    std::optional<double> min;
    std::optional<double> max;
    std::optional<double> max_rate;
    std::optional<double> move_weight = {};
    // −∞ for a minimum, or +∞ for a maximum, takes that side away.
    std::optional<double> limit_min = {};
    std::optional<double> limit_max = {};
    std::optional<double> band_min = {};
    std::optional<double> band_max = {};
    std::optional<double> price = {};
  };
  std::optional<Mode> mode;
  std::vector<SignalChange> signals;
  std::vector<double> state_cost;
  std::vector<double> action_cost;
  std::vector<double> fallback_gain;
  std::optional<double> risk = {};
};

// Returns the config with every default filled in, or INVALID_ARGUMENT naming the field, the value
// and the rule. Weights stay unset beside a cost matrix, and an action's target stays unset.
// Resolving the result again changes nothing.
absl::StatusOr<Config> Resolve(Config config);

// Returns the resolved config after the revision. Fails as Resolve() does, and on an unknown
// signal or on a change to the range of a periodic state or of RBF networks on a grid.
absl::StatusOr<Config> Revise(Config resolved, const Revision& revision);

// Whether Resolve() would accept these as the states' targets. Allocates only when it would not.
absl::Status CheckSetpoint(const Config& resolved, std::span<const double> setpoint);
// The same for any number of whole rows, which the error calls `field`.
absl::Status CheckTargets(const Config& resolved, const char* field, std::span<const double> rows);

}  // namespace wary

#endif  // WARY_CORE_CONFIG_H_
