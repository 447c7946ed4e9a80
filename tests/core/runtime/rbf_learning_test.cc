// Whole RBF sessions on nonlinear plants, with every setting at its default.

#include <algorithm>
#include <cmath>
#include <vector>

#include "client/plants/families.h"
#include "client/plants/rollout.h"
#include "gtest/gtest.h"
#include "tests/benchmarks/value_iteration.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

Answer Evaluate(const Loop& loop, const Vector& state, const std::vector<double>& action = {}) {
  return loop.controller->Evaluate(Flatten(state), action).value();
}

// Episodes of the frozen policy, whose actions are multiplied by `factor`.
std::vector<Episode> Play(const Loop& loop, const std::vector<Vector>& starts, int steps,
                          double factor = 1) {
  const ControlLaw policy = [&](std::vector<Vector> states) {
    for (Vector& state : states) state = factor * ToVector(Evaluate(loop, state).action);
    return states;
  };
  return RollOut(loop.plant, policy, starts, steps).value();
}

double CostOverOracle(const Loop& loop) {
  const std::vector<Vector> starts = TestStarts(loop.plant, 10);
  const int steps = loop.plant.episode_steps;
  const ControlLaw oracle = SolveByValueIteration(loop.plant, {.grid_points = 201});
  return MeanCost(Play(loop, starts, steps)) /
         MeanCost(RollOut(loop.plant, oracle, starts, steps).value());
}

Signal Ranged(double min, double max, double weight) {
  Signal signal;
  signal.min = min;
  signal.max = max;
  signal.weight = weight;
  return signal;
}

// Value iteration on the true plant costs 142.1 from these starts.
TEST(RbfSession, SwingsThePendulumUpAfterOneEpisode) {
  Loop loop(PlantNamed("pendulum"));
  loop.Run(200);
  EXPECT_LT(MeanCost(Play(loop, GymnasiumPendulumStarts(), 200)), 147);
  EXPECT_EQ(loop.answer().condition, Condition::kNominal);
}

TEST(RbfSession, SwingsThePendulumUpAgainAfterItsMotorReverses) {
  Plant plant = PlantNamed("pendulum");
  plant.fault = {.step = 350, .action_factor = -1};
  Loop loop(plant);
  loop.Run(700);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 1);
  loop.plant.fault.reset();
  EXPECT_LT(MeanCost(Play(loop, GymnasiumPendulumStarts(), 200, -1)), 150);
}

TEST(RbfSession, SwingsTheCartPoleUpAndBalancesIt) {
  Loop loop(PlantNamed("cart-pole-swing-up"));
  loop.Run(160);
  const std::vector<Vector> states = Play(loop, TestStarts(loop.plant, 1), 80)[0].states;
  for (int step = 40; step < 80; ++step) ASSERT_LT(std::abs(states[step](2)), 0.2) << step;
}

TEST(RbfSession, NearsTheOracleThroughADeadZone) {
  Plant plant = PlantNamed("duffing");
  plant.mean = [mean = plant.mean](const Vector& x, const Vector& u) {
    return mean(x, 2 * (u - u.cwiseMax(-0.4).cwiseMin(0.4)));
  };
  Loop loop(plant);
  loop.Run(700);
  EXPECT_LT(CostOverOracle(loop), 1.05);
}

TEST(RbfSession, LearnsNoiseThatGrowsWithTheActionAndActsLessForIt) {
  Plant plant = PlantNamed("duffing");
  plant.config.actions = {Ranged(-8, 8, 0.001)};
  plant.noise = [](const Vector& /*x*/, const Vector& u) {
    return Matrix{{0.005, 0, 0}, {0, 0.02, 0.1 * u(0)}};
  };
  Loop wary(plant);
  wary.Run(700);
  plant.config.method = Method::kConventional;
  Loop blind(plant);
  blind.Run(700);

  const Vector state{{0.3, 0}};
  for (const double action : {-2.0, 0.0, 1.0}) {
    EXPECT_NEAR(Evaluate(wary, state, {action}).noise_stddev[1] / std::hypot(0.02, 0.1 * action), 1,
                0.15);
  }
  const double push = Evaluate(wary, state).action[0];
  EXPECT_LT(push, 0);
  EXPECT_LT(Evaluate(blind, state).action[0], 1.3 * push);
}

TEST(RbfSession, StaysSaneAndSaysSoOutsideTheRegion) {
  Loop loop(PlantNamed("pendulum"));
  loop.Run(200);
  double doubt = Evaluate(loop, Vector{{0, 1}}).model_stddev[1];
  for (const double speed : {12.0, 40.0, 1e6}) {
    const Answer answer = Evaluate(loop, Vector{{0, speed}});
    EXPECT_EQ(answer.condition, Condition::kOutOfRegion);
    EXPECT_EQ(answer.action[0], -2) << "it should brake at " << speed;
    EXPECT_GT(answer.model_stddev[1], 2 * doubt);
    doubt = answer.model_stddev[1];
  }
}

TEST(RbfSession, ControlsALinearPlantAsLinearNetworksDo) {
  Plant plant = PlantNamed("noisy-actuator");
  plant.config.discount = 0.999;
  Loop linear(plant);
  plant.config.states[0].min = -3;
  plant.config.states[0].max = 3;
  Loop ranged(plant);
  ASSERT_EQ(ranged.controller->config().approximator, Approximator::kRbf);
  EXPECT_NEAR(ranged.Run(500) / linear.Run(500), 1, 0.05);
}

TEST(RbfSession, DrivesTheMountainCarToItsTerminalGoal) {
  Plant plant;
  plant.config.states = {Ranged(-1.2, 0.6, 1), Ranged(-0.07, 0.07, 0)};
  plant.config.states[0].target = 0.45;
  plant.config.actions = {Ranged(-1, 1, 0.1)};
  plant.mean = [](const Vector& x, const Vector& u) {
    const double speed =
        std::clamp(x(1) + 0.0015 * u(0) - 0.0025 * std::cos(3 * x(0)), -0.07, 0.07);
    return x(0) + speed < -1.2 ? Vector{{-1.2, 0}} : Vector{{x(0) + speed, speed}};
  };
  plant.noise = plants::AdditiveNoise(Vector::Zero(2));
  plant.start = plants::UniformStart(Vector{{-0.5, 0}}, Vector{{0.1, 0}});
  plant.terminal = [](const Vector& x) { return x(0) >= 0.45; };
  plant.episode_steps = 999;
  Loop loop(plant);
  loop.Run(800);
  for (const Episode& episode : Play(loop, TestStarts(plant, 3), 300)) {
    EXPECT_LT(episode.states.size(), 200);
  }
}

// Six states, two actions, and a thrust for hovering that it must find.
TEST(RbfSession, HoversAPlanarQuadrotor) {
  using State = Eigen::Vector<double, 6>;
  Plant plant;
  plant.config.states = {
      Ranged(-3, 3, 1),   Ranged(-3, 3, 1),   PlantNamed("pendulum").config.states[0],
      Ranged(-5, 5, 0.1), Ranged(-5, 5, 0.1), Ranged(-10, 10, 0.05)};
  plant.config.actions = {Ranged(0, 10, 0.02), Ranged(0, 10, 0.02)};
  plant.mean = plants::Sampled<6>(
      [](const State& x, const Vector& u) {
        return State(x(3), x(4), x(5), -u.sum() * std::sin(x(2)), u.sum() * std::cos(x(2)) - 9.81,
                     5 * (u(0) - u(1)));
      },
      0.05, 2);
  plant.noise = plants::AdditiveNoise(Vector::Constant(6, 0.002));
  plant.start = plants::UniformStart(Vector::Zero(6), Vector{{1.5, 1.5, 1.5, 1, 1, 1}});
  plant.episode_steps = 100;
  Loop loop(plant);
  loop.Run(200);
  for (const Episode& episode : Play(loop, TestStarts(plant, 2), 100)) {
    EXPECT_LT(episode.states.back().head(3).norm(), 0.1);
  }
}

}  // namespace
}  // namespace wary
