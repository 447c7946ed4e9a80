// Readings that are missing or false, in a session with memory.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/benchmarks/rigs.h"
#include "tests/support/lag_plant.h"

namespace wary {
namespace {

using SensorKind = Sensor::Fault::Kind;

// A loop that is learned, and at rest at 53 under a valve of 52.
class RestingLoop : public testing::Test {
 protected:
  RestingLoop() { loop_.Run(kLagRestsAt + 200); }

  void Break(SensorKind kind, std::int64_t steps) {
    loop_.plant.sensor.faults = {
        {.kind = kind, .first_step = loop_.simulation.steps() + 1, .steps = steps}};
    loop_.Run(1);
  }

  Loop loop_{LagPlant()};
};

TEST_F(RestingLoop, IsNominalAndNeedsNoAdvice) {
  EXPECT_GE(RunStretch(loop_, 500).Share(Condition::kNominal), 0.8);
  EXPECT_THAT(loop_.controller->MakeReport().advice, testing::IsEmpty());
}

TEST_F(RestingLoop, CoastsThroughAShortGapInTheMiddleOfAMove) {
  Loop seeing(LagPlant());
  seeing.Run(kLagRestsAt + 200);
  for (Loop* loop : {&loop_, &seeing}) {
    loop->plant.setpoint = [](std::int64_t) { return Vector{{58}}; };
    loop->Run(kLagDeadSteps + 3);
  }
  Break(SensorKind::kMissing, 3);
  seeing.Run(1);
  const Stretch coasting = RunStretch(loop_, 60);
  const Stretch whole = RunStretch(seeing, 60);
  ASSERT_GT(whole.error(3) - whole.error(0), 0.5);
  EXPECT_EQ(coasting.Share(Condition::kSensorFault), 0);
  EXPECT_LT((coasting.action - whole.action).abs().maxCoeff(), 0.5);
  EXPECT_LT((coasting.error - whole.error).abs().maxCoeff(), 0.1);
}

TEST_F(RestingLoop, IgnoresASpike) {
  Break(SensorKind::kZero, 1);
  loop_.Run(1);
  EXPECT_EQ(loop_.answer().data_fault, DataFault::kOutlier);
  EXPECT_LT(RunStretch(loop_, 100).error.abs().maxCoeff(), 1);
  EXPECT_EQ(loop_.controller->MakeReport().plant_changes, 0);
}

TEST_F(RestingLoop, TakesLostStepsInItsStride) {
  for (const std::uint64_t lost : {1, 5, 40}) {
    const std::vector<double> held = loop_.answer().action;
    for (std::uint64_t step = 0; step < lost; ++step) loop_.simulation.Step(held);
    Observation observation = loop_.simulation.Observe();
    observation.after_gap = true;
    observation.lost_steps = lost;
    loop_.simulation.Step(loop_.Ask(observation).action);
    EXPECT_LT(RunStretch(loop_, 100).error.abs().maxCoeff(), 0.5) << lost;
  }
  EXPECT_EQ(loop_.controller->MakeReport().plant_changes, 0);
}

TEST_F(RestingLoop, ForecastsLessSurelyAfterLongWithoutAReading) {
  const auto width = [&] {
    const Forecast forecast = loop_.controller->MakeForecast(1, {}).value();
    return forecast.predicted_upper[0] - forecast.predicted_lower[0];
  };
  const double seeing = width();
  Break(SensorKind::kMissing, 300);
  loop_.Run(200);
  EXPECT_GT(width(), 1.5 * seeing);
}

TEST_F(RestingLoop, IsSeldomNominalOnceItsActuatorIsDead) {
  loop_.plant.fault = {.step = loop_.simulation.steps(), .action_factor = 0};
  EXPECT_LE(RunStretch(loop_, 500).Share(Condition::kNominal), 0.05);
  EXPECT_THAT(loop_.controller->MakeReport().advice,
              testing::Contains(testing::HasSubstr("actuator")));
}

// A loop with 20 steps of dead time and a sensor as coarse as it is noisy, after a long rest.
class CoarseLoop : public testing::Test {
 protected:
  static constexpr int kFaultAt = 2100;

  static Plant Make() {
    Plant plant = PlantNamed("loop-balanced-40");
    for (auto* schedule : {&plant.setpoint, &plant.load}) {
      *schedule = [given = *schedule, end = plant.steps](std::int64_t step) {
        return given(step < end ? step : 0);
      };
    }
    return plant;
  }
};

// With this seed a reading of the fall is taken for a spike, and estimated to be within a scale.
TEST_F(CoarseLoop, IsNotNominalAgainWhileItFallsUnderADeadActuator) {
  Plant plant = Make();
  plant.fault = {.step = kFaultAt, .action_factor = 0};
  Loop loop(plant, 40);
  loop.Run(kFaultAt + 26);
  EXPECT_EQ(RunStretch(loop, 50).Share(Condition::kNominal), 0);
}

// It often repeats itself by chance, so it takes long to be sure.
TEST_F(CoarseLoop, SuspectsAStuckSensorBeforeItDisbelievesIt) {
  Plant plant = Make();
  plant.sensor.faults = {{.kind = SensorKind::kStuck, .first_step = kFaultAt}};
  Loop loop(plant, 14002);
  loop.Run(kFaultAt - 300);
  EXPECT_EQ(RunStretch(loop, 300).Share(Condition::kNominal), 1);
  EXPECT_EQ(RunStretch(loop, 22).stuck_steps, 0);
  EXPECT_THAT(loop.controller->MakeReport().advice,
              testing::Contains(testing::HasSubstr("\"y\" has lost its usual noise")));
  EXPECT_EQ(RunStretch(loop, 50).Share(Condition::kNominal), 0);
}

struct DeadSensorCase {
  const char* label;
  SensorKind kind;
  const char* advice;
};

class DeadSensor : public RestingLoop, public testing::WithParamInterface<DeadSensorCase> {};

INSTANTIATE_TEST_SUITE_P(
    , DeadSensor,
    testing::Values(DeadSensorCase{"Missing", SensorKind::kMissing, "\"level\" has been missing"},
                    DeadSensorCase{"Stuck", SensorKind::kStuck, "\"level\" repeats itself"},
                    DeadSensorCase{"Zero", SensorKind::kZero, "\"level\" repeats itself"}),
    [](const auto& tested) { return tested.param.label; });

TEST_P(DeadSensor, HoldsTheSteadyActionSaysSoAndRecovers) {
  const double gain = loop_.controller->MakeReport().responses[0].gain.value();
  Break(GetParam().kind, 300);
  const Stretch dead = RunStretch(loop_, 300);
  EXPECT_GE(dead.Share(Condition::kSensorFault), 0.95);
  EXPECT_LT((dead.action.tail(280) - 52).abs().maxCoeff(), 0.5);
  EXPECT_THAT(loop_.controller->MakeReport().advice,
              testing::Contains(testing::HasSubstr(GetParam().advice)));

  const Stretch mended = RunStretch(loop_, 200);
  EXPECT_GE(mended.Share(Condition::kNominal), 0.8);
  EXPECT_LT(mended.error.abs().maxCoeff(), 1);
  const Report report = loop_.controller->MakeReport();
  EXPECT_EQ(report.plant_changes, 0);
  EXPECT_NEAR(report.responses[0].gain.value_or(0), gain, 0.1 * gain);
}

TEST_P(DeadSensor, LeavesThePlantWithinAScale) {
  Break(GetParam().kind, 100);
  EXPECT_LT(RunStretch(loop_, 100).error.abs().maxCoeff(), 1);
}

TEST_P(DeadSensor, IsStillKnownToBeDeadAfterARebuild) {
  Break(GetParam().kind, 300);
  loop_.Run(50);
  const double held = loop_.answer().action[0];
  loop_.controller =
      Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).value();
  const Stretch dead = RunStretch(loop_, 50);
  EXPECT_EQ(dead.Share(Condition::kSensorFault), 1);
  EXPECT_LT((dead.action - held).abs().maxCoeff(), 0.2);
}

Plant RestingServo() {
  Plant plant = PlantNamed("servo");
  plant.setpoint = [moves = plant.setpoint](std::int64_t step) {
    return moves(std::min<std::int64_t>(step, 1000));
  };
  return plant;
}

// Beside the plant's moves it has shown no noise, so only its stopping dead can give it away.
TEST(AQuietSensor, ThatSticksInMidMoveDoesNotLeaveTheValveAtItsLimit) {
  Plant plant = LagPlant();
  plant.config.actions[0].scale = 25;
  plant.sensor.noise_stddev = 1e-4;
  plant.setpoint = [](std::int64_t step) { return Vector{{step / 40 % 2 == 0 ? 40.0 : 60.0}}; };
  plant.sensor.faults = {{.kind = SensorKind::kStuck, .first_step = 612}};
  Loop loop(plant);
  loop.Run(612);
  loop.plant.setpoint = [](std::int64_t) { return Vector{{60}}; };
  const Stretch stuck = RunStretch(loop, 200);
  EXPECT_GT(stuck.Share(Condition::kSensorFault), 0.7);
  EXPECT_LT(stuck.action.tail(100).maxCoeff(), 100);
}

TEST(AnEncoder, IsNotStuckWhileItsMotorRests) {
  Loop loop(RestingServo());
  loop.Run(1100);
  const Stretch rest = RunStretch(loop, 1000);
  ASSERT_GT((rest.error.tail(999) == rest.error.head(999)).count(), 500);
  EXPECT_EQ(rest.stuck_steps, 0);
  EXPECT_LT(rest.error.abs().mean(), 3 * loop.plant.sensor.resolution);
}

TEST(AnEncoder, IsNominalWhileItsMotorRests) {
  Loop loop(RestingServo());
  loop.Run(1100);
  EXPECT_GE(RunStretch(loop, 1000).Share(Condition::kNominal), 0.8);
}

TEST(ASensorThatComesLate, MovesNothingMeanwhileAndIsThenLearnedFrom) {
  Plant plant = LagPlant();
  plant.sensor.faults = {{.steps = 100}};
  Loop loop(plant);
  const Stretch blind = RunStretch(loop, 100);
  EXPECT_GE(blind.Share(Condition::kSensorFault), 0.85);
  EXPECT_LT((blind.action.tail(80) - 50).abs().maxCoeff(), 0.1);
  EXPECT_LT(RunStretch(loop, 1000).error.tail(200).abs().maxCoeff(), 0.5);
}

}  // namespace
}  // namespace wary
