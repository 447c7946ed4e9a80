// Plants in engineering units that follow a changing setpoint. No action has a target: the
// controller must find the trim.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "client/plants/families.h"

namespace wary::plants {
namespace {

using Eigen::Vector2d;
using Eigen::Vector4d;

constexpr double kDegree = std::numbers::pi / 180;

Signal State(std::string name, double scale, double weight) {
  Signal signal = Scaled(std::move(name), scale);
  signal.weight = weight;
  return signal;
}

Signal Action(std::string name, double scale, double weight, double min, double max) {
  Signal signal = Limited(std::move(name), scale, min, max);
  signal.weight = weight;
  return signal;
}

// Holds each setpoint in turn, round and round. A run takes each once.
void Schedule(Plant& plant, int hold_steps, const std::vector<Vector>& setpoints) {
  plant.hold_steps = hold_steps;
  plant.steps = hold_steps * std::ssize(setpoints);
  plant.setpoint = [=](std::int64_t step) {
    return setpoints[step / hold_steps % std::ssize(setpoints)];
  };
  for (Index i = 0; i < setpoints[0].size(); ++i) plant.config.states[i].target = setpoints[0](i);
}

Plant Aircraft(double action_factor) {
  constexpr double kStep = 0.02;
  Plant plant;
  plant.config.states = {State("angle_of_attack", 2 * kDegree, std::pow(0.5 * kDegree, -2)),
                         State("pitch_rate", 2 * kDegree, 0)};
  plant.config.actions = {
      Action("elevator", 2 * kDegree, std::pow(20 * kDegree, -2), -20 * kDegree, 20 * kDegree)};
  plant.mean = [](const Vector& x, const Vector& u) {
    return Vector{{x(0) + kStep * (-0.739064 * x(0) + 0.974423 * x(1) - 0.0893465 * u(0)),
                   x(1) + kStep * (-1.472265 * x(0) - 1.566678 * x(1) - 6.722091 * u(0))}};
  };
  plant.noise = AdditiveNoise(Vector::Constant(2, 0.005 * kDegree));
  plant.start = FixedStart(Vector::Zero(2));
  plant.setpoint = [](std::int64_t step) {
    const double phase = 2 * std::numbers::pi * kStep * static_cast<double>(step) / 10;
    return Vector{{5 * kDegree * std::sin(phase), 0}};
  };
  plant.fault = {.step = 1000, .action_factor = action_factor};
  plant.steps = 3000;
  plant.ranges = {{-20 * kDegree, 20 * kDegree}, {-60 * kDegree, 60 * kDegree}};
  return plant;
}

// Pump j sends split(j) of its flow to lower tank j, and the rest to the tank above the other one.
Plant Tanks(const Vector& levels, const Vector2d& pump_gain, const Vector2d& split) {
  Plant plant;
  plant.config.states = {State("level1", 1, 1), State("level2", 1, 1), State("level3", 1, 0),
                         State("level4", 1, 0)};
  plant.config.actions = {Action("pump1", 1, 0.1, 0, 10), Action("pump2", 1, 0.1, 0, 10)};
  const auto step = Sampled<4>(
      [=](const Vector4d& level, const Vector& volts) {
        const Vector4d out = Vector4d(0.071, 0.057, 0.071, 0.057)
                                 .cwiseProduct((2 * 981 * level.cwiseMax(0)).cwiseSqrt());
        const Vector2d flow = pump_gain.cwiseProduct(volts);
        return Vector4d((out(2) - out(0) + split(0) * flow(0)) / 28,
                        (out(3) - out(1) + split(1) * flow(1)) / 32,
                        ((1 - split(1)) * flow(1) - out(2)) / 28,
                        ((1 - split(0)) * flow(0) - out(3)) / 32);
      },
      5, 5);
  plant.mean = [step](const Vector& x, const Vector& u) -> Vector {
    return step(x, u).cwiseMax(0);
  };
  plant.noise = AdditiveNoise(Vector::Constant(4, 0.005));
  plant.start = FixedStart(levels);
  const Vector first = Vector::Unit(4, 0);
  const Vector second = Vector::Unit(4, 1);
  Schedule(plant, 1000, {levels, levels + first, levels + first + second, levels});
  plant.ranges = {{0, 20}, {0, 20}, {0, 20}, {0, 20}};
  return plant;
}

}  // namespace

Plant AircraftReversed() { return Aircraft(-1); }

Plant AircraftHalved() { return Aircraft(0.5); }

Plant Reactor() {
  Plant plant;
  plant.config.states = {State("concentration", 0.02, 2500), State("temperature", 3, 0)};
  plant.config.actions = {Action("coolant_temperature", 1, 0.01, 295, 302)};
  // The substeps are short because the equations turn stiff if the reaction ignites.
  plant.mean = Sampled<2>(
      [](const Vector2d& x, const Vector& u) {
        const double reaction = 7.2e10 * std::exp(-8750 / x(1)) * x(0);
        return Vector2d(1 - x(0) - reaction,
                        350 - x(1) + 209.205 * reaction + 2.09205 * (u(0) - x(1)));
      },
      0.1, 100);
  plant.noise = AdditiveNoise(Vector{{1e-4, 0.02}});
  plant.start = FixedStart(Vector{{0.8, 330}});
  const Vector low{{0.85, 325}};
  const Vector high{{0.9, 325}};
  Schedule(plant, 600, {low, high, low, high});
  plant.ranges = {{0.7, 1}, {310, 340}};
  return plant;
}

Plant MinimumPhaseTanks() {
  return Tanks(Vector{{12.4, 12.7, 1.8, 1.4}}, {3.33, 3.35}, {0.70, 0.60});
}

Plant NonMinimumPhaseTanks() {
  return Tanks(Vector{{12.6, 13.0, 4.8, 4.9}}, {3.14, 3.29}, {0.43, 0.34});
}

// An element warms a load, which loses heat to a room at 20 °C by convection and radiation.
Plant Heater() {
  Plant plant;
  plant.config.states = {State("element_temperature", 5, 0), State("load_temperature", 2, 1)};
  plant.config.actions = {Action("power", 5, 0.01, 0, 100)};
  plant.config.actions[0].max_rate = 10;
  plant.config.delay_steps = 2;
  plant.mean = Sampled<2>(
      [](const Vector2d& x, const Vector& u) {
        const double radiation = 4e-11 * (std::pow(x(1) + 273.15, 4) - std::pow(293.15, 4));
        return Vector2d(0.04 * u(0) - 0.1 * (x(0) - x(1)),
                        0.05 * (x(0) - x(1)) - 0.01 * (x(1) - 20) - radiation);
      },
      2, 2);
  plant.noise = AdditiveNoise(Vector::Constant(2, 0.02));
  plant.start = FixedStart(Vector::Constant(2, 20));
  const auto both = [](double degrees) -> Vector { return Vector::Constant(2, degrees); };
  Schedule(plant, 600, {both(60), both(70), both(55), both(65)});
  plant.ranges = {{10, 180}, {10, 140}};
  return plant;
}

}  // namespace wary::plants
