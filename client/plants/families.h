// The makers behind the catalogue, and what they share.

#ifndef WARY_CLIENT_PLANTS_FAMILIES_H_
#define WARY_CLIENT_PLANTS_FAMILIES_H_

#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/plants/plant.h"

namespace wary::plants {

// linear_plants.cc
Plant Scalar();
Plant NoisyActuator();
Plant Suspension();
Plant Laplacian();
Plant MisleadingVariance();
Plant Reversal();
absl::StatusOr<Plant> Random(int states, int actions, std::uint64_t seed);

// nonlinear_plants.cc
Plant Pendulum();
Plant CartPoleBalance();
Plant CartPoleSwingUp();
Plant BlindCartPole();
Plant Duffing();
Plant WeakDuffing();
Plant VanDerPol();
Plant NoisyThruster();
Plant Levitation();
Plant DragPendulum();

// two_links.cc
Plant Arm(std::uint64_t seed);
Plant Acrobot();

// setpoint_plants.cc
Plant AircraftReversed();
Plant AircraftHalved();
Plant Reactor();
Plant MinimumPhaseTanks();
Plant NonMinimumPhaseTanks();
Plant Heater();

// output_plants.cc
struct ReactorBuild {
  double heat = 209.2;     // Of the reaction, in K for all of the feed.
  double cooling = 2.092;  // Through the jacket, per minute.
  double jacket_minutes = 0.1;
  double noise_stddev = 0.1;
  double feed_step = 3;
};
Plant HeaterBoard();
Plant Hotend();
Plant Kiln();
Plant QuietThenStep();
Plant Neutraliser();
Plant Servo(std::uint64_t seed);
Plant Column();
Plant Fractionator(int readings, int actions);
Plant ReactorHandover(const ReactorBuild& build);
Plant DrawReactor(std::uint64_t seed);
Plant LateCart();

inline Signal Scaled(std::string name, std::optional<double> scale) {
  Signal signal;
  signal.name = std::move(name);
  signal.scale = scale;
  return signal;
}

inline Signal Limited(std::string name, std::optional<double> scale, double min, double max) {
  Signal signal = Scaled(std::move(name), scale);
  signal.min = min;
  signal.max = max;
  return signal;
}

inline Signal Within(std::string name, double bound, double weight) {
  Signal signal = Limited(std::move(name), std::nullopt, -bound, bound);
  signal.weight = weight;
  signal.target = 0;
  return signal;
}

// Zero is upright.
inline Signal Angle(std::string name, double weight) {
  Signal signal = Within(std::move(name), std::numbers::pi, weight);
  signal.periodic = true;
  return signal;
}

// Each row in turn for `hold_steps`, round and round.
inline auto Held(int hold_steps, const std::vector<std::vector<double>>& rows) {
  return [=](std::int64_t step) { return ToVector(rows[step / hold_steps % std::ssize(rows)]); };
}

// The step of dx/dt = rate(x, u) with u held, by the classical Runge-Kutta rule.
template <int kStates, typename Rate>
auto Sampled(const Rate& rate, double duration, int substeps) {
  using State = Eigen::Vector<double, kStates>;
  return [=](const Vector& state, const Vector& u) -> Vector {
    const double h = duration / substeps;
    State x = state;
    for (int i = 0; i < substeps; ++i) {
      const State k1 = rate(x, u);
      const State k2 = rate(x + h / 2 * k1, u);
      const State k3 = rate(x + h / 2 * k2, u);
      const State k4 = rate(x + h * k3, u);
      x += h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
    }
    return x;
  };
}

inline auto AdditiveNoise(const Vector& stddev) {
  return [factor = Matrix(stddev.asDiagonal())](const Vector&, const Vector&) { return factor; };
}

// Each state is uniform on centre ± spread.
inline auto UniformStart(const Vector& centre, const Vector& spread) {
  return [=](PlantRandom& random) {
    Vector state = centre;
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (Index i = 0; i < state.size(); ++i) state(i) += spread(i) * uniform(random);
    return state;
  };
}

inline auto FixedStart(const Vector& state) {
  return [state](PlantRandom&) { return state; };
}

}  // namespace wary::plants

#endif  // WARY_CLIENT_PLANTS_FAMILIES_H_
