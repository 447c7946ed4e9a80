// The truth about a simulated plant, which the controller never sees.

#ifndef WARY_CLIENT_PLANTS_PLANT_H_
#define WARY_CLIENT_PLANTS_PLANT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/plants/pid.h"
#include "core/algebra.h"
#include "core/config.h"
#include "core/riccati.h"

namespace wary {

using PlantRandom = std::mt19937_64;

// Random numbers that depend on both arguments. A controller is often given the same seed as its
// plant, and its probes must not repeat the plant's noise.
PlantRandom PrivateStream(std::uint64_t seed, std::string_view purpose = {});

// How a plant's state becomes the readings of its config's states. As it is, they are the same.
struct Sensor {
  struct Fault {
    enum class Kind : std::uint8_t { kMissing, kStuck, kZero };
    Kind kind = Kind::kMissing;
    std::optional<int> reading = {};  // Unset: each of them.
    std::int64_t first_step = 0;
    std::optional<std::int64_t> steps = {};  // Unset: for good.
    double chance = 1;                       // For each reading, at each of those steps.
  };

  // What a perfect sensor would read. Unset: the whole state.
  std::function<Vector(const Vector& state)> output = {};
  double noise_stddev = 0;
  // Multiplies noise_stddev, for each reading. Empty: 1.
  std::vector<double> noise_factors = {};
  double resolution = 0;  // Readings are multiples of this, unless it is 0.
  std::function<double(double step)> interference = {};  // Adds to each reading.
  std::vector<Fault> faults = {};
};

// x' = mean(x, u) + noise(x, u) ξ, where ξ has independent entries of zero mean and unit variance.
// A plain description: Simulation runs it. Everything is in the user's units.
struct Plant {
  struct Fault {
    std::int64_t step = 0;
    double action_factor = 1;  // From that step on, the plant feels this times the action.
  };

  // The baseline drives until this step, with ± dither added at random, while the session watches.
  struct Handover {
    std::int64_t step = 0;
    double dither = 0;
  };

  std::string name;
  // As a user would write it. Its limits, rates and delay are real.
  Config config;
  std::int64_t steps = 2000;  // The length of a typical run.

  // The input is the action, followed by the load if there is one.
  std::function<Vector(const Vector& state, const Vector& input)> mean;
  std::function<Matrix(const Vector& state, const Vector& input)> noise;  // Unset: none.
  std::function<Vector(PlantRandom&)> start;
  std::function<Vector(std::int64_t step)> load;  // Inputs that nobody measures.
  Sensor sensor;
  int undeclared_delay_steps = 0;  // On top of the config's.
  // If set, the actuator starts here, and each observation has its applied_action.
  std::optional<Vector> initial_action;
  std::vector<PidTuning> baseline;  // Empty: the plant has no customary controller.
  std::optional<Handover> handover;

  // Where the plant is linear and regulated to zero: the same dynamics, before any fault.
  std::optional<LinearPlant> linear;
  int episode_steps = 0;                              // 0: one endless episode.
  std::function<bool(const Vector& state)> terminal;  // Unset: no state ends an episode.
  std::function<Vector(std::int64_t step)> setpoint;  // Unset: the config's targets.
  int hold_steps = 0;  // The setpoint changes only at multiples of this; 0 if it does not hold.
  std::optional<Fault> fault;
  // Ranges that a user could give the states, where `config` has none. See WithRanges().
  std::vector<std::pair<double, double>> ranges;
};

// x' = plant's dynamics from x = 0, with targets of 0, no limits and one scale for every signal.
// The additive covariance must be semidefinite.
Plant FromLinear(const LinearPlant& linear, const QuadraticCost& cost, std::optional<double> scale);

// The plant with its `ranges` in its config, which makes the server choose RBF networks.
Plant WithRanges(Plant plant);

// O and G, from the config's cost matrices or else its weights, with Resolve()'s defaults.
QuadraticCost CostOf(const Config& config);

// The states' targets, with 0 for an unset one.
Vector TargetsOf(const Config& config);

// The true cost of a step. An action without a target costs nothing: its free value is learned.
class StageCost {
 public:
  explicit StageCost(const Config& config) : config_(config), cost_(CostOf(config)) {}
  double operator()(const Vector& state, const Vector& action, const Vector& setpoint) const;

 private:
  Config config_;
  QuadraticCost cost_;
};

// a − b, the short way round for periodic states.
Vector StateDifference(const Config& config, const Vector& a, const Vector& b);

// Copies between Eigen and the flat, row-major lists of the API.
std::vector<double> Flatten(MatrixView matrix);
Matrix Unflatten(std::span<const double> values, Index rows, Index columns);
Vector ToVector(std::span<const double> values);

}  // namespace wary

#endif  // WARY_CLIENT_PLANTS_PLANT_H_
