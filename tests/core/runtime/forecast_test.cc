// What a session says of a plant that it has only watched, against the plant itself.

#include <cmath>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/lag_plant.h"

namespace wary {
namespace {

class WithoutExcitation : public testing::TestWithParam<const char*> {
 protected:
  static Plant Make() {
    Plant plant = Watched(PlantNamed(GetParam()), 0);
    plant.setpoint = nullptr;
    if (!plant.initial_action)
      plant.initial_action = Vector::Zero(std::ssize(plant.config.actions));
    return plant;
  }

  void ExpectToAskForDither() const {
    const Report report = loop_.controller->MakeReport();
    EXPECT_NE(report.condition, Condition::kNominal);
    EXPECT_THAT(report.advice, testing::Contains(testing::HasSubstr("Add dither")));
  }

  Loop loop_{Make()};
};

INSTANTIATE_TEST_SUITE_P(, WithoutExcitation,
                         testing::Values("reactor-handover", "quiet-then-step", "column"));

TEST_P(WithoutExcitation, AWatchIsNeverNominalAndSaysWhy) {
  EXPECT_EQ(RunStretch(loop_, 1500).Share(Condition::kNominal), 0);
  ExpectToAskForDither();
}

TEST_P(WithoutExcitation, ALogIsNotNominalAndSaysWhy) {
  TrainOnLog(loop_, 1500);
  ExpectToAskForDither();
  EXPECT_EQ(RunStretch(loop_, 20).Share(Condition::kNominal), 0);
}

// The parameter is the plant's gain.
class AfterALog : public testing::TestWithParam<double> {
 protected:
  AfterALog() {
    TrainOnLog(loop_, 1500);
    loop_.Run(20);
  }

  Loop loop_{Watched(LagPlant(GetParam()), 2)};
};

INSTANTIATE_TEST_SUITE_P(, AfterALog, testing::Values(kLagGain, -kLagGain), [](const auto& tested) {
  return tested.param > 0 ? "Direct" : "ReverseActing";
});

TEST_P(AfterALog, TheReportHasTheTrueGainDeadTimeAndSettlingTime) {
  const Report report = loop_.controller->MakeReport();
  EXPECT_EQ(report.condition, Condition::kNominal);
  EXPECT_EQ(report.model_kind, ModelKind::kMemory);
  EXPECT_EQ(report.plant_changes, 0);
  ASSERT_EQ(report.responses.size(), 1);
  const Response& response = report.responses[0];
  EXPECT_NEAR(response.gain.value_or(0), GetParam(), 0.1 * kLagGain);
  EXPECT_NEAR(response.dead_steps, kLagDeadSteps, 1);
  const double settling = kLagDeadSteps - kLagSteps * std::log(0.05);
  EXPECT_NEAR(response.settling_steps.value_or(0), settling, 0.25 * settling);
}

TEST_P(AfterALog, ForecastsOfGivenActionsAreCloseAndTheirIntervalsCover) {
  constexpr int kAhead = 30;
  constexpr int kForecasts = 100;
  Eigen::ArrayXd covered = Eigen::ArrayXd::Zero(kAhead);
  Eigen::ArrayXd squares = covered;
  Eigen::ArrayXd widths = covered;
  for (int round = 0; round < kForecasts; ++round) {
    loop_.Run(7);
    loop_.Ask(loop_.simulation.Observe());
    Simulation future = loop_.simulation;
    std::vector<double> actions;
    std::vector<double> readings;
    for (int k = 0; k < kAhead; ++k) {
      future.Step({});
      actions.push_back(future.applied()(0));
      readings.push_back(future.reading()(0));
    }
    const Forecast forecast = loop_.controller->MakeForecast(kAhead, actions).value();
    ASSERT_EQ(forecast.action, actions);
    for (int k = 0; k < kAhead; ++k) {
      const double lower = forecast.predicted_lower[k];
      const double upper = forecast.predicted_upper[k];
      covered(k) += lower <= readings[k] && readings[k] <= upper ? 1 : 0;
      squares(k) += std::pow(forecast.predicted_state[k] - readings[k], 2);
      widths(k) += upper - lower;
    }
    loop_.simulation.Step({});
  }
  const Eigen::ArrayXd errors = (squares / kForecasts).sqrt();
  // The sensor's noise is the least that any forecast can miss by.
  EXPECT_LT(errors(9), 2 * loop_.plant.sensor.noise_stddev) << errors.transpose();
  EXPECT_GE(covered.minCoeff() / kForecasts, 0.85) << covered.transpose();
  // A Gaussian's 95% interval is 3.92 deviations wide. Twice that would cover by saying little.
  EXPECT_LT((widths / kForecasts / errors).maxCoeff(), 2 * 3.92) << widths.transpose();
}

TEST_P(AfterALog, AForecastUnderThePolicyIsWhatThenHappens) {
  constexpr int kAhead = 80;
  loop_.plant.handover.reset();
  ASSERT_TRUE(loop_.controller->Update({.mode = Mode::kFrozen}).ok());
  loop_.Run(100);
  loop_.plant.setpoint = [](std::int64_t) { return Vector{{58}}; };
  loop_.Run(1);
  loop_.Ask(loop_.simulation.Observe());
  const Forecast forecast = loop_.controller->MakeForecast(kAhead, {}).value();
  EXPECT_EQ(forecast.action[0], loop_.answer().action[0]);
  loop_.simulation.Step(loop_.answer().action);
  for (int k = 0; k < kAhead; ++k) {
    EXPECT_NEAR(forecast.predicted_state[k], loop_.simulation.output()(0), 0.5) << k;
    loop_.Run(1);
  }
  EXPECT_NEAR(forecast.predicted_state.back(), 58, 0.1);
}

TEST_P(AfterALog, ARebuiltSessionIsNominalAndForecastsTheSame) {
  const auto rebuilt =
      Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).value();
  ASSERT_TRUE(rebuilt->Step(loop_.simulation.Observe()).ok());
  loop_.Run(1);
  EXPECT_EQ(rebuilt->answer().condition, Condition::kNominal);
  const std::vector<double> valve = {55};
  EXPECT_THAT(
      rebuilt->MakeForecast(60, valve).value().predicted_state,
      testing::Pointwise(testing::DoubleNear(0.1),
                         loop_.controller->MakeForecast(60, valve).value().predicted_state));
}

TEST(ALogWithMissingReadings, StillTeachesTheGainAndDeadTime) {
  Plant plant = Watched(LagPlant(), 2);
  plant.sensor.faults = {{.first_step = 1, .chance = 0.1}, {.first_step = 700, .steps = 40}};
  Loop loop(plant);
  TrainOnLog(loop, 1500);
  const Report report = loop.controller->MakeReport();
  EXPECT_NEAR(report.responses[0].gain.value_or(0), kLagGain, 0.1 * kLagGain);
  EXPECT_NEAR(report.responses[0].dead_steps, kLagDeadSteps, 1);
  EXPECT_EQ(report.plant_changes, 0);
}

// Two coupled heaters under a step test. With some noise, the second one's first move leaves the
// model without memory so vague that no error in its means tells against it.
TEST(AShortLogOfFewSteps, ForecastsTenStepsAheadAboutAsWellAsTheSensorsRead) {
  constexpr double kNoise = 0.1;
  constexpr int kRows = 300;
  constexpr int kAhead = 10;
  for (const int seed : {1, 25, 29}) {
    Config config;
    config.mode = Mode::kWatch;
    config.states = {{.name = "first", .scale = 2}, {.name = "second", .scale = 2}};
    config.actions = {{.name = "first_heater", .scale = 8}, {.name = "second_heater", .scale = 8}};
    const auto controller = Controller::Create(config).value();
    std::mt19937_64 random(seed);
    std::normal_distribution<double> noise(0, kNoise);
    Eigen::Array2d heaters = Eigen::Array2d::Zero();
    Eigen::Array2d sensors = heaters;
    std::vector<double> power;
    Forecast forecast;
    for (int row = 0; row < kRows + kAhead; ++row) {
      const std::vector<double> reading = {20 + sensors(0) + noise(random),
                                           20 + sensors(1) + noise(random)};
      power = {row < 10 ? 0 : row < 200 ? 100.0 : 5, row < 100 ? 0 : 50.0};
      if (row < kRows) {
        ASSERT_TRUE(controller->LearnRow({.state = reading, .action = power}).ok());
      } else if (row == kRows) {
        controller->Converge();
        EXPECT_EQ(controller->MakeReport().model_kind, ModelKind::kMemory) << seed;
        ASSERT_TRUE(controller->Step({.state = reading, .applied_action = power}).ok());
        forecast = controller->MakeForecast(kAhead, power).value();
      }
      sensors += (heaters - sensors) / 5;
      heaters += (Eigen::Array2d(0.6 * power[0], 0.3 * power[1]) - heaters +
                  0.2 * (heaters.reverse() - heaters))
                     .eval() /
                 150;
    }
    for (int i = 0; i < 2; ++i) {
      const int last = 2 * (kAhead - 1) + i;
      EXPECT_NEAR(forecast.predicted_state[last], 20 + sensors(i), 3 * kNoise) << seed;
      EXPECT_LT(forecast.predicted_upper[last] - forecast.predicted_lower[last], 20 * kNoise)
          << seed;
    }
  }
}

TEST(AnIntegratorsResponse, HasNoGainAndNoSettlingTime) {
  Plant plant = Watched(PlantNamed("loop-integrator-10"), 0.5);
  plant.initial_action = Vector::Zero(1);
  plant.load = nullptr;
  Loop loop(plant);
  TrainOnLog(loop, 1500);
  const Response response = loop.controller->MakeReport().responses.at(0);
  EXPECT_EQ(response.gain, std::nullopt);
  EXPECT_EQ(response.settling_steps, std::nullopt);
}

TEST(AForecast, IsRefusedBeforeAReadingAndPastItsLimits) {
  Loop loop(LagPlant());
  const auto refusal = [&](int steps, const std::vector<double>& actions) {
    return loop.controller->MakeForecast(steps, actions).status();
  };
  EXPECT_TRUE(absl::IsFailedPrecondition(refusal(5, {})));
  loop.Run(1);
  EXPECT_TRUE(refusal(kMaxForecastSteps, {}).ok());
  EXPECT_THAT(refusal(0, {}).message(), testing::HasSubstr("steps is 0"));
  EXPECT_THAT(refusal(kMaxForecastSteps + 1, {}).message(), testing::HasSubstr("steps is 2001"));
  EXPECT_THAT(refusal(1, {50, 50}).message(), testing::HasSubstr("actions"));
  EXPECT_THAT(refusal(2, {50, NAN}).message(), testing::HasSubstr("finite"));
}

}  // namespace
}  // namespace wary
