// An actuator's error code must not pass for an action.

#include <cmath>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "core/controller.h"
#include "gtest/gtest.h"

namespace wary {
namespace {

// A fan, whose speed follows a drive of 0 to 2,000 that may move by 100 a step.
struct Fan {
  explicit Fan(Mode mode, std::optional<double> max = 2000) {
    Config config;
    config.states = {{.scale = 1, .target = 10}};
    config.actions = {{.scale = 500, .min = 0, .max = max, .max_rate = 100}};
    config.mode = mode;
    controller = Controller::Create(config).value();
  }

  const Answer& Step(std::vector<double> applied) {
    speed += 0.2 * (drive / 100 - speed) + 0.05 * std::normal_distribution()(random);
    const std::vector<double> state = {speed};
    EXPECT_TRUE(controller->Step({.state = state, .applied_action = applied}).ok());
    return controller->answer();
  }

  void Control(int steps) {
    for (int step = 0; step < steps; ++step) drive = Step({drive}).action[0];
  }

  double Dither() { return 1000 + 200 * std::normal_distribution()(random); }

  std::unique_ptr<Controller> controller;
  std::mt19937_64 random{1};
  double speed = 10, drive = 1000;
};

TEST(AnImpossibleAction, ChangesNothingButTheFlag) {
  for (const double code : {32767.0, 4001.0, -2001.0, -1e300}) {
    Fan told(Mode::kControl);
    Fan twin(Mode::kControl);
    told.Control(300);
    twin.Control(300);
    const Answer& answer = told.Step({code});
    EXPECT_EQ(answer.data_fault, DataFault::kImpossibleAction);
    EXPECT_EQ(answer.action, twin.Step({}).action);
    EXPECT_LE(std::abs(answer.action[0] - told.drive), 100);
  }
}

TEST(AnImpossibleAction, IsKnownBesideALoneLimit) {
  Fan fan(Mode::kControl, std::nullopt);
  fan.Control(300);
  const Answer& answer = fan.Step({-32768});
  EXPECT_EQ(answer.data_fault, DataFault::kImpossibleAction);
  EXPECT_LE(std::abs(answer.action[0] - fan.drive), 100);
}

TEST(AnActionJustBeyondALimit, IsBelieved) {
  Fan fan(Mode::kControl);
  fan.Control(300);
  const Answer& answer = fan.Step({2050});
  EXPECT_NE(answer.data_fault, DataFault::kImpossibleAction);
  EXPECT_GE(answer.action[0], 1950);
}

TEST(AnImpossibleAction, TeachesNeitherAWatchNorALog) {
  Fan watch(Mode::kWatch);
  Fan log(Mode::kControl);
  for (int step = 0; step < 600; ++step) {
    watch.drive = watch.Dither();
    const std::vector<double> state = {watch.speed};
    const std::vector<double> recorded = {step % 7 == 0 ? 32767 : watch.drive};
    ASSERT_TRUE(log.controller->LearnRow({.state = state, .action = recorded}).ok());
    watch.Step(recorded);
  }
  log.controller->Converge();
  for (const Fan* fan : {&watch, &log})
    EXPECT_NEAR(fan->controller->MakeReport().responses[0].gain.value_or(0), 0.01, 0.001);
}

}  // namespace
}  // namespace wary
