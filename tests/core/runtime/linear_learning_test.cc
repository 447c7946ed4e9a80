// Linear sessions learn, from nothing, what the Riccati solver finds from the true plant.

#include <algorithm>
#include <cmath>
#include <vector>

#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

double MedianCostRatio(const char* name, int steps, Method method = Method::kProbabilistic) {
  std::vector<double> ratios;
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    Plant plant = PlantNamed(name, seed);
    plant.config.method = method;
    Loop loop(plant, seed);
    loop.Run(steps);
    ratios.push_back(loop.CostRatio());
  }
  std::ranges::sort(ratios);
  return ratios[2];
}

TEST(LinearLearning, ReachesTheOptimalGain) {
  EXPECT_LT(MedianCostRatio("scalar", 2000), 1.03);
  EXPECT_LT(MedianCostRatio("noisy-actuator", 2000), 1.03);
  EXPECT_LT(MedianCostRatio("random-4x2", 2000), 1.03);
  EXPECT_LT(MedianCostRatio("laplacian", 300), 1.015);
}

TEST(LinearLearning, OnlyTheConventionalMethodIsBlindToNoise) {
  EXPECT_LT(MedianCostRatio("scalar", 2000, Method::kCautious), 1.03);
  EXPECT_GT(MedianCostRatio("scalar", 2000, Method::kConventional), 1.3);
}

TEST(LinearLearning, FindsTheModelAndNoiseThatIsCorrelatedAcrossStates) {
  Loop loop(PlantNamed("suspension"));
  loop.Run(4000);
  const LinearPlant truth = LinearAfter(loop.plant, 0);
  const Report report = loop.controller->MakeReport();
  EXPECT_LT((Unflatten(report.model.state_matrix, 4, 4) - truth.a).cwiseAbs().maxCoeff(), 0.15);
  EXPECT_NEAR(report.stability_margin, 1 - SecondMomentGrowth(truth, loop.Gain()), 0.08);

  const Vector state = loop.simulation.state();
  const Answer answer = loop.controller->Evaluate(Flatten(state), {}).value();
  const Matrix root = loop.plant.noise(state, ToVector(answer.action));
  const Matrix covariance = root * root.transpose();
  EXPECT_TRUE(Unflatten(answer.noise_covariance, 4, 4).isApprox(covariance, 0.25));
}

TEST(LinearLearning, IgnoranceAndProbingDecayButNoiseDoesNot) {
  Loop loop(PlantNamed("laplacian"));
  const std::vector<double> state = {1, -1, 1};
  const auto ask = [&] { return loop.Ask({.state = state, .episode_start = true}); };
  loop.Run(40);
  const Answer early = ask();
  loop.simulation.Reset(Vector::Zero(3));
  loop.Run(10000);
  const Answer late = ask();
  EXPECT_EQ(early.condition, Condition::kLearning);
  EXPECT_EQ(late.condition, Condition::kNominal);
  EXPECT_LT(late.model_stddev[0], early.model_stddev[0] / 4);
  EXPECT_LT(late.action_stddev[0], early.action_stddev[0] / 1.5);
  EXPECT_GT(late.action_stddev[0], 0);
  EXPECT_NEAR(late.noise_stddev[0], 1, 0.06);
}

TEST(LinearLearning, TheCostateIsTwiceMxUnderADiscountToo) {
  for (const double discount : {1.0, 0.5}) {
    Plant plant = PlantNamed("reversal");
    plant.config.discount = discount;
    plant.fault.reset();
    Loop loop(plant);
    loop.Run(6000);
    const RiccatiSolution optimum =
        SolveRiccati(LinearAfter(plant, 0), CostOf(plant.config), {.discount = discount}).value();
    const Vector state{{2, -1}};
    const Answer answer = loop.controller->Evaluate(Flatten(state), {}).value();
    EXPECT_TRUE(ToVector(answer.costate).isApprox(2 * optimum.cost_to_go * state, 0.15));
    EXPECT_TRUE(loop.Gain().isApprox(optimum.gain, 0.2));
  }
}

TEST(LinearLearning, SaysWhenThePlantCannotBeStabilised) {
  const Matrix one{{1}};
  Plant plant =
      FromLinear({1.1 * one, one, {{1.2 * one, 0 * one}}, 0.01 * one}, {one, 0.1 * one}, 0.1);
  Loop loop(plant);
  loop.Run(3000);
  EXPECT_EQ(loop.answer().condition, Condition::kCannotBeStabilised);
  EXPECT_LT(loop.controller->MakeReport().stability_margin, 0);
}

TEST(LinearLearning, NeedsNoScalesEvenWhenTheNoiseIsFarFromOne) {
  for (const double noise : {1e-4, 1e3}) {
    LinearPlant linear = LinearAfter(PlantNamed("reversal"), 0);
    linear.additive_covariance = noise * noise * Matrix::Identity(2, 2);
    Loop loop(FromLinear(linear, CostOf(PlantNamed("reversal").config), 1));
    loop.Run(2000);
    EXPECT_LT(loop.CostRatio(), 1.05) << noise;
  }
}

TEST(LinearLearning, ANoiseFreePlantIsLearnedExactly) {
  Plant plant = PlantNamed("laplacian");
  plant.noise = [](const Vector&, const Vector&) -> Matrix { return Matrix::Zero(3, 1); };
  Loop loop(plant);
  loop.Run(1000);
  EXPECT_LT(loop.CostRatio(), 1.0001);
  EXPECT_LT(loop.Run(100), 1e-6);
}

}  // namespace
}  // namespace wary
