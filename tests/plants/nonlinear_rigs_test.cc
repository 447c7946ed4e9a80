// The neutraliser, the blind cart-pole, the arm and the acrobot: their physics, and their scores.

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <tuple>
#include <vector>

#include "client/plants/catalogue.h"
#include "tests/benchmarks/informed_control.h"
#include "tests/benchmarks/rigs.h"

namespace wary::bench {
namespace {

// Of a uniform rod, from the motion of its foot.
double RodEnergy(double mass, double length, double foot_height, Eigen::Vector2d foot_velocity,
                 double heading, double turning) {
  foot_velocity += length / 2 * turning * Eigen::Vector2d(std::cos(heading), -std::sin(heading));
  return mass * (foot_velocity.squaredNorm() / 2 + std::pow(length * turning, 2) / 24 +
                 9.81 * (foot_height + length / 2 * std::cos(heading)));
}

// ∫ speed² dt over a step. The speed is taken as the parabola with its ends and its mean.
double SquaredSpeedIntegral(double first, double last, double distance, double seconds) {
  const double mean = distance / seconds;
  const double bulge = mean - (first + last) / 2;
  return seconds * (mean * mean + std::pow(last - first, 2) / 12 + bulge * bulge / 5);
}

TEST(NonlinearRigsTest, TwoLinksGainTheEnergyThatTorqueAndDampingGiveThem) {
  for (const auto& [name, length, damping, seconds, action] :
       {std::tuple{"arm", 0.5, 0.1, 0.02, Vector{{3, -1}}},
        {"acrobot", 1, 0.05, 0.04, Vector{{2}}}}) {
    const auto energy = [l = length](const Vector& x) {
      const Eigen::Vector2d elbow = l * x(2) * Eigen::Vector2d(std::cos(x(0)), -std::sin(x(0)));
      return RodEnergy(1, l, 0, {0, 0}, x(0), x(2)) +
             RodEnergy(1, l, l * std::cos(x(0)), elbow, x(0) + x(1), x(2) + x(3));
    };
    const Plant plant = MakePlant(name).value();
    for (const Vector& before : {Vector{{0.4, 1, 2, -3}}, Vector{{-2, 2.5, -1, -2}}}) {
      const Vector after = plant.mean(before, action);
      const Vector turn = (after - before).head(2);
      double work = action.dot(turn.tail(action.size()));
      for (const int i : {0, 1}) {
        work -= damping * SquaredSpeedIntegral(before(2 + i), after(2 + i), turn(i), seconds);
      }
      EXPECT_NEAR(energy(after) - energy(before), work, 2e-5) << name;
    }
  }
}

TEST(NonlinearRigsTest, TheArmIsHeldLevelByTheMomentsOfItsWeights) {
  const Vector level{{std::numbers::pi / 2, 0, 0, 0}};
  const Vector torque = -9.81 * Vector{{0.25 + 0.75, 0.25}};
  EXPECT_LT((MakePlant("arm")->mean(level, torque) - level).norm(), 1e-12);
}

TEST(NonlinearRigsTest, TheBlindCartPoleGainsTheEnergyThatForceAndFrictionGiveIt) {
  const auto energy = [](const Vector& x) {
    return 0.25 * x(1) * x(1) + RodEnergy(0.5, 0.5, 0, {x(1), 0}, x(2), x(3));
  };
  const Vector before{{0, 1, 1, 2}};
  const Vector after = MakePlant("blind-cart-pole")->mean(before, Vector{{3}});
  const double friction = 0.1 * SquaredSpeedIntegral(before(1), after(1), after(0), 0.05);
  EXPECT_NEAR(energy(after) - energy(before), 3 * after(0) - friction, 2e-5);
}

TEST(NonlinearRigsTest, AHangingPoleIsReadOnBothSidesOfTheWrap) {
  const Plant plant = MakePlant("blind-cart-pole").value();
  int positive = 0;
  for (Simulation run(plant, 1); run.steps() < 200; run.Step(std::vector{0.0})) {
    ASSERT_LE(std::abs(run.reading()(1)), std::numbers::pi);
    ASSERT_GT(std::abs(run.reading()(1)), 3);
    positive += run.reading()(1) > 0 ? 1 : 0;
  }
  EXPECT_NEAR(positive, 100, 40);
}

TEST(NonlinearRigsTest, TheArmsSpeedsAreNoisierThanItsAngles) {
  const Plant plant = MakePlant("arm").value();
  Eigen::Array4d squares = Eigen::Array4d::Zero();
  for (Simulation run(plant, 1); run.steps() < 2000; run.Step(std::vector{0.0, 0.0})) {
    squares += (run.reading() - run.output()).array().square() / 2000;
  }
  EXPECT_LT((squares.sqrt() / Eigen::Array4d(0.001, 0.001, 0.02, 0.02) - 1).abs().maxCoeff(), 0.06);
}

TEST(NonlinearRigsTest, TheNeutraliserAnswersLateAndSettlesOnItsTitrationCurve) {
  Plant plant = MakePlant("neutraliser").value();
  plant.load = [](std::int64_t) { return Vector{{0}}; };
  // A strong acid and a strong base: the excess is the difference of the two ions, e^±(pH − 7).
  const std::vector base = {0.025 * (std::exp(2) - std::exp(-2))};
  Simulation run(plant, 1);
  while (run.output()(0) == 7) run.Step(base);
  EXPECT_EQ(run.steps(), 7);
  while (run.steps() < 1000) run.Step(base);
  EXPECT_NEAR(run.output()(0), 9, 1e-9);
}

TEST(NonlinearRigsTest, KnowingTheCurvePays) {
  const Rig tank = NamedRig("neutraliser");
  const Recording run = Play(tank.plant, 1, InformedControl(tank.plant));
  EXPECT_NEAR(tank.score(run).at("error") / tank.score(PlayBaseline(tank.plant, 1)).at("error"),
              0.4, 0.02);

  const Plant arm = NamedRig("arm").plant;
  const Recording moves = Play(arm, 1, InformedControl(arm));
  for (Index step = 99; step < arm.steps; step += 100) {
    EXPECT_LT(moves.error.col(step).head(2).abs().maxCoeff(), 0.005) << step;
  }
}

TEST(NonlinearRigsTest, ASwingUpCountsFromTheFirstOfThreeGoodTrials) {
  const Rig rig = NamedRig("blind-cart-pole");
  Recording run = Play(rig.plant, 1, [](const Simulation&) { return Vector{{0}}; });
  const auto seconds = [&] { return rig.score(run).at("seconds to swing up"); };
  EXPECT_EQ(seconds(), HUGE_VAL);
  for (const Index trial : {1, 2, 4, 5, 6, 7}) run.error.middleCols(60 * trial + 40, 20) = 0;
  EXPECT_EQ(seconds(), 12);
  run.error(0, 60 * 4 + 59) = 1.1;
  EXPECT_EQ(seconds(), 15);
}

TEST(NonlinearRigsTest, TheAcrobotIsPaidForTheNearnessOfItsTip) {
  const Rig rig = NamedRig("acrobot");
  Recording run = Play(rig.plant, 1, [](const Simulation&) { return Vector{{0}}; });
  run.error = 0;
  EXPECT_NEAR(rig.score(run).at("late return"), 1000, 1e-9);
  run.error.row(1) = 2 * std::asin(0.6);  // A chord of 1.2 m.
  EXPECT_NEAR(rig.score(run).at("late return"), 100, 1e-9);
}

}  // namespace
}  // namespace wary::bench
