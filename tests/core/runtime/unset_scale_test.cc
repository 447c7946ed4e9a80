// A session that is given no scales is safe in any units.

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

// x' = pole x + 0.5 u ± 0.3, read as `state_unit` x and driven by `action_unit` u, at the default
// weights of 1.
Plant LagInUnits(double state_unit, double action_unit, double pole = 0.95) {
  const Matrix one{{1}};
  return FromLinear(
      {pole * one, 0.5 * state_unit / action_unit * one, {}, std::pow(0.3 * state_unit, 2) * one},
      {one, one}, std::nullopt);
}

double PeakOver(Loop& loop, int steps) {
  double peak = 0;
  for (int step = 0; step < steps; ++step) {
    loop.Run(1);
    peak = std::max(peak, std::abs(loop.simulation.state()(0)));
  }
  return peak;
}

class UnsetScales : public testing::TestWithParam<std::tuple<double, double>> {};

INSTANTIATE_TEST_SUITE_P(, UnsetScales,
                         testing::Values(std::tuple{1.0, 1.0}, std::tuple{1e-6, 1.0},
                                         std::tuple{1e-3, 1.0}, std::tuple{1e2, 1.0},
                                         std::tuple{1e4, 1.0}, std::tuple{1e6, 1.0},
                                         std::tuple{1.0, 1e-6}, std::tuple{1.0, 1e-3},
                                         std::tuple{1e6, 1e-6}, std::tuple{1e-6, 1e-6}));

// Left alone, the plant would wander to about 3. A trial of an action may move it ten times as far.
TEST_P(UnsetScales, KeepAStablePlantNearItsSetpointAndFindTheOptimalGain) {
  const auto [state_unit, action_unit] = GetParam();
  for (std::uint64_t seed = 1000; seed < 1010; ++seed) {
    Loop loop(LagInUnits(state_unit, action_unit), seed);
    EXPECT_LT(PeakOver(loop, 200) / state_unit, action_unit < 1 ? 40 : 12) << seed;
    EXPECT_LT(PeakOver(loop, 800) / state_unit, 8) << seed;
    EXPECT_LT(loop.CostRatio(), 1.1) << seed;
    const Config& config = loop.controller->config();
    EXPECT_EQ(config.states[0].scale, 1);
    EXPECT_EQ(config.actions[0].scale, 1);
    EXPECT_EQ(config.states[0].weight, 1);
  }
}

TEST(UnsetScale, IsRaisedForAnActionWithoutLimitsBesideLargeStates) {
  Loop loop(LagInUnits(1e6, 1e6), 1000);
  EXPECT_LT(PeakOver(loop, 2500) / 1e6, 40);
  EXPECT_LT(loop.CostRatio(), 1.1);
}

TEST(UnsetScale, IsNeverRaisedForAnActionThatShowsNoEffect) {
  Loop loop(LagInUnits(1, 1e6), 1000);
  for (int step = 0; step < 1000; ++step) {
    loop.Run(1);
    ASSERT_LT(std::abs(loop.answer().action[0]), 5) << step;
  }
  EXPECT_EQ(loop.answer().condition, Condition::kLearning);
}

TEST(UnsetScale, LetsAnUnstablePlantBeStabilisedInAnyUnits) {
  for (const double unit : {1e-6, 1e6}) {
    Loop loop(LagInUnits(unit, 1, 1.05), 1000);
    loop.Run(1000);
    EXPECT_LT(loop.CostRatio(), 1.2) << unit;
  }
}

TEST(UnsetScale, IsFoundForEachSignalApart) {
  const Vector states{{1e-5, 1e5}};
  const Vector actions{{1, 1e-5}};
  const Matrix a =
      states.asDiagonal() * Matrix{{0.9, 0.2}, {-0.1, 0.9}} * states.cwiseInverse().asDiagonal();
  const Matrix b =
      states.asDiagonal() * Matrix{{0.5, 0.1}, {0, 0.5}} * actions.cwiseInverse().asDiagonal();
  Plant plant = FromLinear({a, b, {}, (0.3 * states).cwiseAbs2().asDiagonal()},
                           {states.cwiseAbs2().cwiseInverse().asDiagonal(),
                            actions.cwiseAbs2().cwiseInverse().asDiagonal()},
                           std::nullopt);
  Loop loop(plant, 1000);
  loop.Run(1000);
  const Matrix gain = actions.cwiseInverse().asDiagonal() * loop.Gain() * states.asDiagonal();
  const Matrix one = Matrix::Identity(2, 2);
  const Matrix optimum =
      SolveRiccati({Matrix{{0.9, 0.2}, {-0.1, 0.9}}, Matrix{{0.5, 0.1}, {0, 0.5}}}, {one, one})
          ->gain;
  EXPECT_TRUE(gain.isApprox(optimum, 0.2)) << gain << "\n" << optimum;
}

TEST(UnsetScale, IsFoundThroughADelayAndAOneSidedLimit) {
  Plant plant = LagInUnits(1, 1e-6);
  plant.config.delay_steps = 3;
  plant.config.actions[0].min = 0;
  Loop loop(plant, 1000);
  EXPECT_LT(PeakOver(loop, 1000), 100);
  EXPECT_NEAR(loop.controller->MakeReport().model.action_matrix[0], 5e5, 1e5);
}

TEST(UnsetScale, IsNotSetByOneBadReading) {
  for (int bad = 0; bad < 10; ++bad) {
    Loop loop(LagInUnits(1, 1), 1000 + bad);
    loop.Run(bad);
    loop.Ask({.state = std::vector{1e4}});
    loop.simulation.Step(loop.answer().action);
    loop.Run(1000);
    EXPECT_LT(loop.CostRatio(), 1.1) << bad;
  }
}

TEST(UnsetScale, IsFoundInALogThatStartsAtRest) {
  const auto controller = Controller::Create({.states = {{}}, .actions = {{}}}).value();
  std::mt19937_64 random(1000);
  std::normal_distribution<double> normal;
  double x = 0;
  for (int row = 0; row < 600; ++row) {
    const double u = row < 50 ? 0 : normal(random);
    ASSERT_TRUE(
        controller->LearnRow({.state = std::vector{1e6 * x}, .action = std::vector{1e-6 * u}})
            .ok());
    x = 0.95 * x + 0.5 * u + (row < 50 ? 0 : 0.3 * normal(random));
  }
  controller->Converge();
  EXPECT_NEAR(controller->MakeReport().gain[0], -1.9e-12, 0.2e-12);
}

// A stored session has the resolved config, in which every scale is given.
TEST(UnsetScale, SurvivesARebuildAtAnyStep) {
  for (const int step : {0, 2, 6, 12, 300}) {
    Loop loop(LagInUnits(1e4, 1e-4), 1000);
    loop.Run(step);
    loop.controller =
        Controller::Rebuild(loop.controller->config(), loop.controller->MakeRecord()).value();
    EXPECT_LT(PeakOver(loop, 1000) / 1e4, 100) << step;
    EXPECT_LT(loop.CostRatio(), 1.1) << step;
  }
}

TEST(UnsetScale, IsStillFoundFromAReportedConfig) {
  Plant plant = LagInUnits(1e4, 1);
  plant.config = Resolve(plant.config).value();
  Loop loop(plant, 1000);
  EXPECT_LT(PeakOver(loop, 1000) / 1e4, 12);
  EXPECT_LT(loop.CostRatio(), 1.1);
}

TEST(UnsetScale, IsNotNeededWithAGuessAtTheModel) {
  for (const double unit : {1e-6, 1e4, 1e6}) {
    Plant plant = LagInUnits(unit, 1);
    plant.config.initial_state_matrix = {0.9};
    plant.config.initial_action_matrix = {0.6 * unit};
    Loop loop(plant, 1000);
    EXPECT_LT(PeakOver(loop, 1000) / unit, 12) << unit;
    EXPECT_LT(loop.CostRatio(), 1.1) << unit;
  }
}

}  // namespace
}  // namespace wary
