// Nonlinear plants that are brought to zero from the start of each episode.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "client/plants/families.h"

namespace wary::plants {
namespace {

using Eigen::Vector2d;
using Eigen::Vector4d;
using std::numbers::pi;

// The step of a cart of 0.5 kg with friction 0.1 N s/m, under a uniform pole of 0.5 kg. The state
// is the cart's position and speed, and then the pole's.
auto CartPoleStep(double seconds, int substeps, double half_length = 0.3, double gravity = 9.82) {
  const auto rate = [=](const Vector4d& x, const Vector& force) -> Vector4d {
    constexpr double kTotalMass = 1;
    constexpr double kPoleMass = 0.5;
    const double sine = std::sin(x(2));
    const double cosine = std::cos(x(2));
    const double push =
        (force(0) - 0.1 * x(1) + kPoleMass * half_length * x(3) * x(3) * sine) / kTotalMass;
    const double turn = (gravity * sine - cosine * push) /
                        (half_length * (4.0 / 3 - kPoleMass * cosine * cosine / kTotalMass));
    return {x(1), push - kPoleMass * half_length * turn * cosine / kTotalMass, x(3), turn};
  };
  return Sampled<4>(rate, seconds, substeps);
}

// position'' = acceleration(position, velocity) + force, in steps of 0.1 s.
template <typename Acceleration>
Plant Oscillator(Acceleration acceleration, const Vector& start_spread) {
  Plant plant;
  plant.mean =
      Sampled<2>([=](const Vector2d& x,
                     const Vector& u) { return Vector2d(x(1), acceleration(x(0), x(1)) + u(0)); },
                 0.1, 2);
  plant.noise = AdditiveNoise(Vector{{0.005, 0.005}});
  plant.start = UniformStart(Vector::Zero(2), start_spread);
  plant.episode_steps = 100;
  plant.steps = 1000;
  return plant;
}

}  // namespace

Plant Pendulum() {
  Plant plant;
  plant.config.states = {Angle("angle", 1), Within("angular_velocity", 8, 0.1)};
  plant.config.actions = {Within("torque", 2, 0.001)};
  plant.mean = [](const Vector& x, const Vector& u) {
    const double speed = std::clamp(x(1) + 0.05 * (15 * std::sin(x(0)) + 3 * u(0)), -8.0, 8.0);
    return Vector{{x(0) + 0.05 * speed, speed}};
  };
  plant.noise = AdditiveNoise(Vector::Zero(2));
  plant.start = UniformStart(Vector::Zero(2), Vector{{pi, 1}});
  plant.episode_steps = 200;
  plant.steps = 600;
  return plant;
}

Plant CartPoleBalance() {
  Plant plant;
  plant.config.states = {Within("position", 2.4, 1), Within("velocity", 4, 0.1),
                         Within("angle", 0.5, 10), Within("angular_velocity", 5, 0.1)};
  plant.config.actions = {Within("force", 10, 0.01)};
  plant.mean = CartPoleStep(0.04, 2);
  plant.noise = AdditiveNoise(Vector{{0, 0.005, 0, 0.005}});
  plant.start = UniformStart(Vector::Zero(4), Vector::Constant(4, 0.05));
  plant.terminal = [](const Vector& x) { return std::abs(x(0)) > 2.4 || std::abs(x(2)) > 0.5; };
  plant.episode_steps = 200;
  return plant;
}

Plant CartPoleSwingUp() {
  Plant plant;
  plant.config.states = {Within("position", 3, 1), Within("velocity", 6, 0.05), Angle("angle", 2),
                         Within("angular_velocity", 15, 0.02)};
  plant.config.actions = {Within("force", 10, 0.005)};
  plant.mean = CartPoleStep(0.1, 10);
  plant.noise = AdditiveNoise(Vector::Zero(4));
  plant.start = FixedStart(Vector{{0, 0, -pi, 0}});
  plant.episode_steps = 40;
  plant.steps = 600;
  return plant;
}

// MC-PILCO's cart-pole. Neither speed is read.
Plant BlindCartPole() {
  Plant plant;
  plant.config.states = {Within("position", 4, 0.3), Angle("angle", 1)};
  plant.config.actions = {Within("force", 10, 0.001)};
  plant.config.period_seconds = 0.05;
  plant.mean = CartPoleStep(0.05, 2, /*half_length=*/0.25, /*gravity=*/9.81);
  plant.start = [](PlantRandom& random) {
    Vector state{{0, 0, pi, 0}};
    std::normal_distribution<double> normal(0, 0.01);
    for (double& value : state) value += normal(random);
    return state;
  };
  plant.sensor = {.output = [](const Vector& x) { return Vector{{x(0), x(2)}}; },
                  .noise_stddev = 0.01};
  plant.episode_steps = 60;
  plant.steps = 720;
  return plant;
}

Plant Duffing() {
  Plant plant =
      Oscillator([](double x, double v) { return x - x * x * x - 0.2 * v; }, Vector{{1.8, 1}});
  plant.config.states = {Within("position", 2.5, 1), Within("velocity", 4, 0.1)};
  plant.config.actions = {Within("force", 2, 0.05)};
  return plant;
}

// The wall of a well pushes back with up to 0.385, so no linear gain comes near the optimum.
Plant WeakDuffing() {
  Plant plant = Duffing();
  plant.config.actions = {Within("force", 0.25, 0.5)};
  plant.episode_steps = 200;
  return plant;
}

Plant VanDerPol() {
  Plant plant = Oscillator([](double x, double v) { return (1 - x * x) * v - x; }, Vector{{2, 2}});
  plant.config.states = {Within("position", 3.5, 1), Within("velocity", 5, 1)};
  plant.config.actions = {Within("force", 1.5, 0.1)};
  return plant;
}

Plant NoisyThruster() {
  Plant plant;
  plant.config.states = {Within("position", 5, 1), Within("velocity", 5, 0.5)};
  plant.config.actions = {Within("thrust", 6, 0.002)};
  plant.mean = [](const Vector& x, const Vector& u) {
    return Vector{
        {x(0) + 0.2 * x(1), x(1) + 0.2 * (std::sin(x(0)) - 0.3 * x(1) * std::abs(x(1)) + u(0))}};
  };
  plant.noise = [](const Vector& x, const Vector& u) {
    return Matrix{{0.02, 0, 0, 0}, {0, 0.05, 0.1 * x(1), 0.2 * u(0)}};
  };
  plant.start = UniformStart(Vector::Zero(2), Vector{{1.5, 1}});
  plant.episode_steps = 100;
  return plant;
}

// A steel ball hangs under a magnet, which holds it at a gap of 12 mm with 1 A.
Plant Levitation() {
  constexpr double kGap = 0.012;
  Plant plant;
  plant.config.states = {Within("gap", 0, 4e4), Within("velocity", 0.6, 1)};
  plant.config.actions = {Within("current", 0, 0.1)};
  Signal& gap = plant.config.states[0];
  gap.min = 0.004;
  gap.max = 0.024;
  gap.target = kGap;
  Signal& current = plant.config.actions[0];
  current.min = 0;
  current.max = 2.5;
  current.target = 1;
  const auto step = Sampled<2>(
      [](const Vector2d& x, const Vector& u) {
        return Vector2d(x(1), 9.81 * (1 - std::pow(u(0) * kGap / std::max(x(0), 0.004), 2)));
      },
      0.005, 4);
  // The ball stops dead against the magnet and on the floor.
  plant.mean = [step, min = *gap.min, max = *gap.max](const Vector& x, const Vector& u) {
    const Vector next = step(x, u);
    return min < next(0) && next(0) < max ? next : Vector{{std::clamp(next(0), min, max), 0}};
  };
  plant.noise = AdditiveNoise(Vector{{1e-5, 1e-3}});
  plant.start = UniformStart(Vector{{kGap, 0}}, Vector{{0.005, 0.1}});
  plant.episode_steps = 100;
  plant.steps = 1000;
  return plant;
}

Plant DragPendulum() {
  Plant plant;
  plant.config.states = {Angle("angle", 1), Within("angular_velocity", 10, 0.1)};
  plant.config.actions = {Within("torque", 2.5, 0.01)};
  plant.mean = Sampled<2>(
      [](const Vector2d& x, const Vector& u) {
        const double drag = 0.2 * x(1) + 0.05 * x(1) * std::abs(x(1));
        return Vector2d(x(1), 10 * std::sin(x(0)) - drag + 2 * u(0));
      },
      0.05, 2);
  plant.noise = [](const Vector& /*x*/, const Vector& u) {
    return Matrix{{0.002, 0, 0}, {0, 0.01, 0.03 * u(0)}};
  };
  plant.start = UniformStart(Vector::Zero(2), Vector{{pi, 1}});
  plant.episode_steps = 150;
  plant.steps = 1000;
  return plant;
}

}  // namespace wary::plants
