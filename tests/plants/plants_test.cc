#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <string>

#include "client/plants/catalogue.h"
#include "client/plants/rollout.h"
#include "client/plants/scores.h"
#include "client/plants/simulation.h"
#include "core/riccati.h"
#include "tests/benchmarks/value_iteration.h"

namespace wary {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

Plant Make(std::string_view name, std::uint64_t seed = 0) { return MakePlant(name, seed).value(); }

Matrix OptimalGain(const Plant& plant) {
  return SolveRiccati(*plant.linear, CostOf(plant.config)).value().gain;
}

Vector Settle(const Plant& plant, Vector state, const Vector& action) {
  for (int step = 0; step < 1000; ++step) state = plant.mean(state, action);
  return state;
}

ControlLaw Gain(const Matrix& gain) {
  return [gain](std::vector<Vector> states) {
    for (Vector& state : states) state = gain * state;
    return states;
  };
}

TEST(PlantsTest, LinearPlantsHaveTheirKnownOptima) {
  for (const auto& [name, cost] : {std::pair{"scalar", 0.023843},
                                   {"noisy-actuator", 0.029007},
                                   {"suspension", 1260.048},
                                   {"laplacian", 32.80426}}) {
    const Plant plant = Make(name);
    EXPECT_NEAR(StationaryCost(*plant.linear, CostOf(plant.config), OptimalGain(plant)) / cost, 1,
                3e-5)
        << name;
  }
  EXPECT_NEAR(OptimalGain(Make("misleading-variance"))(0, 0), -0.084385, 1e-6);
}

TEST(PlantsTest, SimulatedCostMatchesTheExactOneUnderEveryNoiseShape) {
  const Plant plant = FromLinear({Matrix{{0.9, 0.3}, {0, 0.8}},
                                  Vector{{0.2, 1}},
                                  {{Matrix{{0.2, 0}, {0.1, 0}}, Vector{{0, 0.3}}}},
                                  Matrix{{1, 1.5}, {1.5, 4}}},
                                 {Matrix{{2, 1}, {1, 1}}, Matrix{{0.5}}}, 1);
  const Matrix gain = OptimalGain(plant);
  const double exact = StationaryCost(*plant.linear, CostOf(plant.config), gain);
  for (const NoiseShape shape :
       {NoiseShape::kGaussian, NoiseShape::kStudentT3, NoiseShape::kSkewed, NoiseShape::kUniform}) {
    Simulation run(plant, 1, shape);
    double total = 0;
    while (run.steps() < 200'000) total += run.Step(Flatten(gain * run.state()));
    EXPECT_NEAR(total / 200'000 / exact, 1, shape == NoiseShape::kStudentT3 ? 0.1 : 0.02);
  }
}

TEST(PlantsTest, RandomPlantsFollowTheirSeedAndTheirFamily) {
  const Plant plant = Make("random-5x3", 4);
  EXPECT_EQ(plant.linear->a, Make("random-5x3", 4).linear->a);
  EXPECT_NE(plant.linear->a, Make("random-5x3", 5).linear->a);
  EXPECT_LE(SecondMomentGrowth(*plant.linear, OptimalGain(plant)), 0.9);
  LinearPlant mean = *plant.linear;
  mean.noise_terms.clear();
  EXPECT_NEAR(SecondMomentGrowth(mean, Matrix::Zero(3, 5)), 1.05 * 1.05, 1e-12);
}

TEST(PlantsTest, AWrongNameIsRefusedWithTheChoices) {
  EXPECT_THAT(MakePlant("pendulm").status().message(), HasSubstr("pendulum, "));
  EXPECT_THAT(MakePlant("random-4").status().message(), HasSubstr("random-NxM"));
  EXPECT_THAT(MakePlant("random-65x1").status().message(), HasSubstr("1 to 64 states"));
}

TEST(PlantsTest, EveryPlantHasAValidConfigAndRepeatsItselfFromASeed) {
  for (const CatalogueEntry& entry : Catalogue()) {
    const Plant plant = Make(entry.name);
    EXPECT_EQ(Resolve(plant.config).status(), absl::OkStatus()) << entry.name;
    EXPECT_EQ(Resolve(WithRanges(plant).config).status(), absl::OkStatus()) << entry.name;
    const std::vector<double> action(plant.config.actions.size(), 0.1);
    Simulation first(plant, 3);
    Simulation second(plant, 3);
    while (first.steps() < 250) ASSERT_EQ(first.Step(action), second.Step(action)) << entry.name;
    EXPECT_EQ(first.reading().size(), plant.config.states.size()) << entry.name;
    EXPECT_FALSE(first.diverged()) << entry.name;
  }
}

TEST(PlantsTest, PendulumMatchesGymnasium) {
  // Gymnasium 1.3.0 after reset(seed=1000), with full torque along the motion.
  const Plant plant = Make("pendulum");
  Simulation run(plant, 0);
  run.Reset(GymnasiumPendulumStarts()[0]);
  double cost = 0;
  while (run.steps() < 60) cost += run.Step(std::vector{run.state()(1) > 0 ? 5.0 : -5.0});
  EXPECT_NEAR(cost, 437.5498645149162, 1e-9);
  EXPECT_NEAR(run.state()(0), 19.97326535149968 - 6 * std::numbers::pi, 1e-9);
  EXPECT_NEAR(run.state()(1), 7.890141412904443, 1e-9);
  while (!run.Observe().episode_start) run.Step(std::vector{0.0});
  EXPECT_EQ(run.steps(), 200);
}

TEST(PlantsTest, CartPoleGainsTheEnergyThatForceAndFrictionGiveIt) {
  const auto energy = [](const Vector& x) {
    return 0.5 * x(1) * x(1) + 0.15 * x(1) * x(3) * std::cos(x(2)) + 0.03 * x(3) * x(3) +
           0.15 * 9.82 * std::cos(x(2));
  };
  const Vector before{{0, 1, 1, 2}};
  const Vector after = Make("cart-pole-balance").mean(before, Vector{{3}});
  const double work = (3 - 0.1 * (before(1) + after(1)) / 2) * after(0);
  EXPECT_NEAR(energy(after) - energy(before), work, 1e-4);
}

TEST(PlantsTest, AFallEndsTheEpisodeAndIsPaidForToTheEnd) {
  const Plant plant = Make("cart-pole-balance");
  const Episode episode =
      RollOut(plant, Gain(Matrix::Zero(1, 4)), TestStarts(plant, 1), 200).value()[0];
  EXPECT_LT(episode.states.size(), 50);
  EXPECT_GT(episode.cost, 150 * 10 * 0.5 * 0.5);
}

TEST(PlantsTest, ProcessPlantsSettleAtTheirPublishedEquilibria) {
  const Vector reactor = Settle(Make("reactor"), Vector{{0.87, 324}}, Vector{{300}});
  EXPECT_NEAR(reactor(0), 0.877253, 1e-5);
  EXPECT_NEAR(reactor(1), 324.4754, 1e-3);
  for (const auto& [name, volts] :
       {std::pair{"tanks-minimum-phase", 3.0}, {"tanks-non-minimum-phase", 3.15}}) {
    const Plant plant = Make(name);
    const Vector levels = Settle(plant, Vector::Ones(4), Vector::Constant(2, volts));
    EXPECT_LT((levels - TargetsOf(plant.config)).cwiseAbs().maxCoeff(), 0.2) << name;
  }
}

TEST(PlantsTest, HeaterFeelsACommandTwoStepsLateAndRateLimited) {
  Plant plant = Make("heater");
  plant.noise = [](const Vector&, const Vector&) { return Matrix(2, 0); };
  Simulation run(plant, 0);
  for (const double power : {0.0, 100.0, 100.0}) run.Step(std::vector{power});
  const Vector cold = run.state();
  EXPECT_NEAR(cold(0), 20, 1e-9);
  run.Step(std::vector{100.0});
  EXPECT_EQ(run.state(), plant.mean(cold, Vector{{10}}));
}

TEST(PlantsTest, AFaultReversesTheActuatorOnTime) {
  const Plant plant = Make("reversal");
  const Matrix gain = OptimalGain(plant);
  Simulation run(plant, 0);
  while (run.steps() < 1000) run.Step(Flatten(gain * run.state()));
  EXPECT_LT(run.state().norm(), 2);
  while (run.steps() < 1030) run.Step(Flatten(gain * run.state()));
  EXPECT_GT(run.state().norm(), 1000);
}

TEST(ScoresTest, OffsetIsTheSettledErrorOverTheChange) {
  Plant plant = Make("heater");  // Its setpoint changes by 10, −15 and 10.
  TrackingMeter meter(plant);
  Simulation run(plant, 0);
  while (run.steps() < plant.steps) {
    run.Step(std::vector{0.0});
    const double transient = run.steps() % 600 < 100 ? 5 : 0;
    run.Reset(run.setpoint() + Vector{{50, 0.3 + transient}});
    meter.Record(run);
  }
  EXPECT_THAT(meter.offsets(), Pointwise(DoubleNear(1e-9), {3.0, 2.0, 3.0}));
}

TEST(ScoresTest, RecoveryIsTheLastLargeErrorAfterTheFault) {
  const Plant plant = Make("aircraft-reversed");
  TrackingMeter meter(plant);
  Simulation run(plant, 0);
  const auto hold = [&](double degrees, int until) {
    while (run.steps() < until) {
      run.Step(std::vector{0.0});
      run.Reset(run.setpoint() + Vector{{degrees * std::numbers::pi / 180, 1}});
      meter.Record(run);
    }
    return meter.recovery_steps();
  };
  EXPECT_EQ(hold(3, 1000), 0);
  EXPECT_EQ(hold(0.49, 1100), 0);
  EXPECT_TRUE(std::isinf(hold(0.51, 1199)));
  EXPECT_EQ(hold(-0.49, 3000), 200);
}

TEST(ScoresTest, CoverageOfTheTrueIntervalIs95Percent) {
  Plant plant = Make("pendulum");  // Its angle wraps, and its episodes end.
  plant.noise = [](const Vector&, const Vector&) { return Matrix{{0.5, 0}, {0, 0.5}}; };
  CoverageMeter meter(plant.config);
  Simulation run(plant, 0);
  Answer answer;
  while (run.steps() < 50'000) {
    const Vector mean = plant.mean(run.state(), Vector{{0}});
    answer.predicted_state = Flatten(mean);
    answer.predicted_lower = Flatten(mean.array() - 0.98);
    answer.predicted_upper = Flatten(mean.array() + 0.98);
    run.Step(std::vector{0.0});
    meter.Record(answer, run);
  }
  EXPECT_NEAR(meter.percent(), 95, 0.2);
}

TEST(ValueIterationTest, MatchesRiccatiOnALinearPlantWithANoisyActuator) {
  LinearPlant linear = *Make("reversal").linear;
  linear.noise_terms = {{Matrix::Zero(2, 2), 0.7 * linear.b}};
  Plant plant = FromLinear(linear, CostOf(Make("reversal").config), 0.1);
  plant.ranges = {{-2, 2}, {-2, 2}};
  plant = WithRanges(plant);
  plant.config.actions[0].min = -3;
  plant.config.actions[0].max = 3;
  const auto cost = [&](const ControlLaw& policy) {
    return MeanCost(RollOut(plant, policy, TestStarts(plant, 20), 200).value());
  };
  EXPECT_NEAR(
      cost(SolveByValueIteration(plant, {.grid_points = 81})) / cost(Gain(OptimalGain(plant))), 1,
      0.02);
}

TEST(ValueIterationTest, ReachesThePendulumsKnownOptimum) {
  const Plant plant = Make("pendulum");
  const ControlLaw policy = SolveByValueIteration(plant);
  EXPECT_NEAR(MeanCost(RollOut(plant, policy, GymnasiumPendulumStarts(), 200).value()), 142.1, 0.5);
}

TEST(ValueIterationTest, IgnoringTheThrustersNoiseIsDear) {
  const Plant plant = Make("noisy-thruster");
  const auto cost = [&](bool blind) {
    const ControlLaw policy =
        SolveByValueIteration(plant, {.grid_points = 81, .noise_blind = blind});
    return MeanCost(RollOut(plant, policy, TestStarts(plant, 50), 100).value());
  };
  EXPECT_GT(cost(true), 1.2 * cost(false));
}

}  // namespace
}  // namespace wary
