#include "client/plants/two_links.h"

#include <Eigen/LU>
#include <cmath>
#include <numbers>
#include <vector>

#include "client/plants/families.h"

namespace wary::plants {

Eigen::Matrix2d TwoLinks::Inertia(const Eigen::Vector4d& x) const {
  const double bend = std::cos(x(1));
  const double shared = 1.0 / 3 + bend / 2;
  return length * length * Eigen::Matrix2d{{5.0 / 3 + bend, shared}, {shared, 1.0 / 3}};
}

Eigen::Vector2d TwoLinks::Bias(const Eigen::Vector4d& x) const {
  const Eigen::Vector2d whirl(-x(3) * (2 * x(2) + x(3)), x(2) * x(2));
  const double outer = std::sin(x(0) + x(1));
  const Eigen::Vector2d lean(3 * std::sin(x(0)) + outer, outer);
  return damping * x.tail<2>() + length / 2 * (length * std::sin(x(1)) * whirl - 9.81 * lean);
}

Eigen::Vector4d TwoLinks::Rate(const Eigen::Vector4d& x, const Eigen::Vector2d& torque) const {
  const Eigen::Vector2d acceleration = Inertia(x).inverse() * (torque - Bias(x));
  return {x(2), x(3), acceleration(0), acceleration(1)};
}

// Upright for 4 s, and then sent to a new pose every 2 s.
Plant Arm(std::uint64_t seed) {
  constexpr int kHoldSteps = 100;
  Plant plant;
  plant.config.states = {Limited("shoulder", 0.1, -2.5, 2.5), Limited("elbow", 0.1, -2.5, 2.5),
                         Limited("shoulder_speed", 2, -15, 15), Limited("elbow_speed", 2, -15, 15)};
  plant.config.actions = {Limited("shoulder_torque", 5, -25, 25),
                          Limited("elbow_torque", 2, -10, 10)};
  plant.config.period_seconds = 0.02;
  plant.mean = Sampled<4>(
      [](const Eigen::Vector4d& x, const Vector& u) { return kArmLinks.Rate(x, u); }, 0.02, 2);
  plant.start = FixedStart(Vector::Zero(4));
  plant.sensor = {.noise_stddev = 0.001, .noise_factors = {1, 1, 20, 20}};
  plant.steps = 3000;

  PlantRandom random = PrivateStream(seed, "poses");
  const auto draw = UniformStart(Vector::Zero(4), Vector{{1.5, 1.5, 0, 0}});
  std::vector<std::vector<double>> poses(2, std::vector<double>(4));
  while (std::ssize(poses) < plant.steps / kHoldSteps) poses.push_back(Flatten(draw(random)));
  plant.setpoint = Held(kHoldSteps, poses);
  return plant;
}

// Only the elbow has a motor.
Plant Acrobot() {
  Plant plant;
  plant.config.states = {Angle("shoulder", 1), Angle("elbow", 0.3),
                         Within("shoulder_speed", 12, 0.003), Within("elbow_speed", 32, 0.003)};
  plant.config.actions = {Within("torque", 2, 0.003)};
  plant.config.period_seconds = 0.04;
  plant.mean = Sampled<4>(
      [](const Eigen::Vector4d& x, const Vector& u) { return kAcrobotLinks.Rate(x, {0, u(0)}); },
      0.04, 2);
  plant.start = UniformStart(Vector::Zero(4), Vector{{std::numbers::pi, std::numbers::pi, 0, 0}});
  plant.episode_steps = 250;
  plant.steps = 6250;
  return plant;
}

}  // namespace wary::plants
