// Nonlinear plants that are brought to zero from the start of each episode.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "client/plants/families.h"

namespace wary::plants {
namespace {

using Eigen::Vector2d;
using Eigen::Vector4d;
using std::numbers::pi;

Signal Within(std::string name, double bound, double weight) {
  Signal signal;
  signal.name = std::move(name);
  signal.min = -bound;
  signal.max = bound;
  signal.weight = weight;
  signal.target = 0;
  return signal;
}

// Zero is upright.
Signal Angle(double weight) {
  Signal signal = Within("angle", pi, weight);
  signal.periodic = true;
  return signal;
}

// A cart of 0.5 kg with friction 0.1 N s/m, under a uniform pole of 0.5 kg and 0.6 m.
Vector4d CartPoleRate(const Vector4d& x, const Vector& force) {
  constexpr double kTotalMass = 1;
  constexpr double kPoleMass = 0.5;
  constexpr double kHalfLength = 0.3;
  constexpr double kGravity = 9.82;
  const double sine = std::sin(x(2));
  const double cosine = std::cos(x(2));
  const double push =
      (force(0) - 0.1 * x(1) + kPoleMass * kHalfLength * x(3) * x(3) * sine) / kTotalMass;
  const double turn = (kGravity * sine - cosine * push) /
                      (kHalfLength * (4.0 / 3 - kPoleMass * cosine * cosine / kTotalMass));
  return {x(1), push - kPoleMass * kHalfLength * turn * cosine / kTotalMass, x(3), turn};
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
  plant.config.states = {Angle(1), Within("angular_velocity", 8, 0.1)};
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
  plant.mean = Sampled<4>(&CartPoleRate, 0.04, 2);
  plant.noise = AdditiveNoise(Vector{{0, 0.005, 0, 0.005}});
  plant.start = UniformStart(Vector::Zero(4), Vector::Constant(4, 0.05));
  plant.terminal = [](const Vector& x) { return std::abs(x(0)) > 2.4 || std::abs(x(2)) > 0.5; };
  plant.episode_steps = 200;
  return plant;
}

Plant CartPoleSwingUp() {
  Plant plant;
  plant.config.states = {Within("position", 3, 1), Within("velocity", 6, 0.05), Angle(2),
                         Within("angular_velocity", 15, 0.02)};
  plant.config.actions = {Within("force", 10, 0.005)};
  plant.mean = Sampled<4>(&CartPoleRate, 0.1, 10);
  plant.noise = AdditiveNoise(Vector::Zero(4));
  plant.start = FixedStart(Vector{{0, 0, -pi, 0}});
  plant.episode_steps = 40;
  plant.steps = 600;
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
  plant.config.states = {Angle(1), Within("angular_velocity", 10, 0.1)};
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
