// Curved plants whose readings are not their whole state.

#include <cmath>
#include <utility>
#include <vector>

#include "core/exported_policy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

using ::testing::HasSubstr;

ModelKind KindOf(const Loop& loop) { return loop.controller->MakeReport().model_kind; }

// The mean distance of the first state from its setpoint.
double MeanError(Loop& loop, int steps) {
  double sum = 0;
  for (int step = 0; step < steps; ++step) {
    loop.Run(1);
    sum += std::abs(loop.simulation.output()(0) - loop.simulation.setpoint()(0));
  }
  return sum / steps;
}

// Plays one of the cart-pole's episodes, and says whether the pole stood for its last ten steps.
bool SwingsUp(Loop& loop) {
  bool stands = true;
  for (int step = 0; step < loop.plant.episode_steps; ++step) {
    const bool late = step >= loop.plant.episode_steps - 10;
    stands = stands && (!late || std::cos(loop.simulation.output()(1)) > 0.95);
    loop.Run(1);
  }
  return stands;
}

int SwingUps(Loop& loop, int episodes) {
  int count = 0;
  for (int episode = 0; episode < episodes; ++episode) count += SwingsUp(loop) ? 1 : 0;
  return count;
}

class BlindCartPole : public testing::Test {
 protected:
  void SetUp() override {
    SwingUps(loop_, 7);
    ASSERT_EQ(KindOf(loop_), ModelKind::kRbfMemory);
  }

  Loop loop_{PlantNamed("blind-cart-pole")};
};

TEST_F(BlindCartPole, SwingsUpAndStillDoesWhenFrozenAndRebuilt) {
  EXPECT_GE(SwingUps(loop_, 4), 3);
  ASSERT_TRUE(loop_.controller->Update({.mode = Mode::kFrozen}).ok());
  loop_.controller =
      Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).value();
  EXPECT_EQ(KindOf(loop_), ModelKind::kRbfMemory);
  EXPECT_GE(SwingUps(loop_, 4), 3);
}

TEST_F(BlindCartPole, IsPredictedAlikeOnceRebuilt) {
  loop_.Run(30);
  const auto rebuilt =
      Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).value();
  const Observation next = loop_.simulation.Observe();
  const std::vector<double> action = {1};
  const Answer before = loop_.controller->Evaluate(next.state, action).value();
  const Answer after = rebuilt->Evaluate(next.state, action).value();
  for (int i = 0; i < 2; ++i)
    EXPECT_NEAR(after.predicted_state[i], before.predicted_state[i], before.noise_stddev[i]);
}

TEST_F(BlindCartPole, ForecastsWhatThePlantThenDoes) {
  loop_.Run(5);
  const std::vector<double> push = {4};
  loop_.Ask(loop_.simulation.Observe());
  const Forecast forecast = loop_.controller->MakeForecast(5, push).value();
  for (int step = 0; step < 5; ++step) {
    loop_.simulation.Step(push);
    const double width = forecast.predicted_upper[2 * step] - forecast.predicted_lower[2 * step];
    EXPECT_NEAR(forecast.predicted_state[2 * step], loop_.simulation.output()(0), width);
    EXPECT_LT(width, 0.5);
  }
}

TEST_F(BlindCartPole, RefusesToBeExported) {
  EXPECT_THAT(Freeze(*loop_.controller).status().message(), HasSubstr("plan anew at every step"));
}

TEST_F(BlindCartPole, HandsBackAtOnceWhenGivenALimit) {
  Revision revision;
  revision.signals.emplace_back().name = "position";
  revision.signals[0].limit_max = 3;
  ASSERT_TRUE(loop_.controller->Update(revision).ok());
  EXPECT_NE(KindOf(loop_), ModelKind::kRbfMemory);
  loop_.Run(100);
  EXPECT_NE(KindOf(loop_), ModelKind::kRbfMemory);
}

TEST_F(BlindCartPole, OpensWithoutItsPartOfTheRecordButNotWithItDamaged) {
  Record record = loop_.controller->MakeRecord();
  ++record.curved_memory.value().action_filters;
  EXPECT_EQ(Controller::Rebuild(loop_.controller->config(), record).status().code(),
            absl::StatusCode::kDataLoss);
  record.curved_memory.reset();
  loop_.controller = Controller::Rebuild(loop_.controller->config(), record).value();
  SwingUps(loop_, 3);
  EXPECT_EQ(KindOf(loop_), ModelKind::kRbfMemory);
}

TEST(HiddenStates, AreLearnedFromALog) {
  Loop driver(PlantNamed("blind-cart-pole"));
  Loop pupil(PlantNamed("blind-cart-pole"), 2);
  for (int step = 0; step < 500; ++step) {
    const Observation seen = driver.simulation.Observe();
    const std::vector<double>& action = driver.Ask(seen).action;
    ASSERT_TRUE(pupil.controller->LearnRow({seen.state, action, seen.episode_start}).ok());
    driver.simulation.Step(action);
  }
  pupil.controller->Converge();
  EXPECT_EQ(KindOf(pupil), ModelKind::kRbfMemory);
  EXPECT_GE(SwingUps(pupil, 4), 2);
}

TEST(HiddenStates, AreNotLookedForWhereTheWholeStateIsRead) {
  for (const char* name : {"pendulum", "cart-pole-swing-up", "duffing", "arm"}) {
    Loop loop(PlantNamed(name));
    loop.Run(400);
    EXPECT_FALSE(loop.controller->MakeRecord().curved_memory.has_value()) << name;
  }
}

// RBF networks foresee the servo's friction at rest, and the column's noise, but control worse.
// Its second and third episodes start near the top, where a linear past foresees it as well.
TEST(HiddenStates, AreNotFoundInACurvedPlantAtRest) {
  Loop loop(PlantNamed("pendulum"), 324);
  loop.Run(600);
  EXPECT_EQ(KindOf(loop), ModelKind::kRbf);
}

TEST(HiddenStates, OfANearlyLinearPlantStayWithTheLinearModel) {
  for (const auto& [name, reach] : {std::pair{"servo", 4.0}, {"column", 3.0}}) {
    Plant plant = PlantNamed(name);
    for (Signal& state : plant.config.states) {
      state.min = -reach;
      state.max = reach;
    }
    Loop loop(plant);
    loop.Run(200);
    for (int round = 0; round < 24; ++round) {
      loop.Run(50);
      ASSERT_EQ(KindOf(loop), ModelKind::kMemory) << name;
    }
  }
}

// A PI behind the inverse of the true titration curve has a mean error of 0.128.
TEST(Neutraliser, IsHeldAsByAPiThatKnowsTheCurveAndTakesNoLoadForAChange) {
  Loop loop(PlantNamed("neutraliser"));
  loop.Run(2000);
  const std::int64_t changes = loop.controller->MakeReport().plant_changes;
  EXPECT_LT(MeanError(loop, 2000), 0.128);
  const Report report = loop.controller->MakeReport();
  EXPECT_EQ(report.model_kind, ModelKind::kRbfMemory);
  EXPECT_EQ(report.plant_changes, changes);
  EXPECT_NEAR(report.responses[0].dead_steps, 8, 3);
}

TEST(Neutraliser, IsHeldThroughMissingReadings) {
  Plant plant = PlantNamed("neutraliser");
  plant.sensor.faults = {{.chance = 0.05}};
  Loop loop(plant);
  loop.Run(2000);
  EXPECT_LT(MeanError(loop, 1000), 1.5 * 0.128);
  EXPECT_EQ(KindOf(loop), ModelKind::kRbfMemory);
}

}  // namespace
}  // namespace wary
