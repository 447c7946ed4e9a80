// Limits, bands, prices, disturbances and previews, through Controller.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <utility>
#include <vector>

#include "client/plants/library_session.h"
#include "core/exported_policy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/benchmarks/lookahead_rigs.h"
#include "tests/support/disturbed_loop.h"
#include "tests/support/status_matchers.h"

namespace wary {
namespace {

constexpr int kStepsToLearn = 800;

double RootMeanSquare(const Eigen::ArrayXd& values) { return std::sqrt(values.square().mean()); }

// The rows of a preview that has `before` until row `from`, and then `after`.
std::vector<double> ChangingAt(int from, double before, double after) {
  std::vector<double> rows(from + 1, before);
  rows.back() = after;
  return rows;
}

class EachModelKind : public testing::TestWithParam<ModelKind> {
 protected:
  // After it has come to the test's kind of model.
  DisturbedLoop Learned() const {
    DisturbedLoop loop(GetParam(), config_);
    loop.Run(kStepsToLearn);
    EXPECT_EQ(loop.learned_kind(), GetParam());
    return loop;
  }

  static void ExpectTheDisturbancesGain(Controller& controller) {
    const Report report = controller.MakeReport();
    EXPECT_EQ(report.model_kind, GetParam());
    ASSERT_EQ(report.disturbance_responses.size(), 1);
    EXPECT_NEAR(report.disturbance_responses[0].gain.value_or(NAN), 1, 0.15);
  }

  Config config_ = DisturbedLoop::ConfigFor(GetParam());
  Signal& state_ = config_.states[0];
  Signal& action_ = config_.actions[0];
};

INSTANTIATE_TEST_SUITE_P(, EachModelKind, kEveryModelKind,
                         [](const auto& tested) { return LabelOf(tested.param); });

TEST_P(EachModelKind, KeepsALimitFromNothingAndStaysCloseToIt) {
  state_.target = 2;
  state_.limit_max = 1;
  Eigen::ArrayXd crossings(3);
  for (double& share : crossings) {
    DisturbedLoop loop(GetParam(), config_);
    const Eigen::ArrayXd outputs = loop.Run(1500);
    share = (outputs > 1).cast<double>().mean();
    EXPECT_LT(outputs.maxCoeff(), 1.1) << "seed " << config_.seed;
    EXPECT_GT(outputs.tail(500).mean(), 0.85) << "seed " << config_.seed;
    EXPECT_EQ(loop.learned_kind(), GetParam()) << "seed " << config_.seed;
    ++config_.seed;
  }
  EXPECT_LE(crossings.mean(), 0.002);
}

TEST_P(EachModelKind, SaysWhenNoActionCanKeepALimit) {
  state_.limit_max = 1;
  DisturbedLoop loop = Learned();
  EXPECT_NE(loop.answer().condition, Condition::kLimitAtRisk);
  EXPECT_LT(loop.answer().limit_risk[0], 0.001);

  // The least action then holds the output at 2 or more, give or take the disturbance.
  ASSERT_THAT(loop.controller->Update({.signals = {{.name = "u", .min = 1.2}}}), IsOk());
  loop.Run(5);
  EXPECT_EQ(loop.answer().condition, Condition::kLimitAtRisk);
  EXPECT_GT(loop.answer().limit_risk[0], 0.5);
  EXPECT_NEAR(loop.answer().action[0], 1.2, 1e-6);

  ASSERT_THAT(loop.controller->Update({.signals = {{.name = "u", .min = -2}}}), IsOk());
  EXPECT_LT(loop.Run(60).tail(30).maxCoeff(), 1);
  EXPECT_NE(loop.answer().condition, Condition::kLimitAtRisk);
}

TEST_P(EachModelKind, SpendsNothingInsideABand) {
  action_.target = 0;
  DisturbedLoop loop = Learned();
  const auto effort = [&] {
    loop.Run(50);
    Eigen::ArrayXd actions(200);
    for (double& action : actions) {
      loop.Run(1);
      action = loop.answer().action[0];
    }
    return RootMeanSquare(actions);
  };
  ASSERT_THAT(loop.controller->Update({.mode = Mode::kFrozen}), IsOk());
  EXPECT_GT(effort(), 0.15);
  ASSERT_THAT(loop.controller->Update({.signals = {{.name = "y", .band_min = -3, .band_max = 3}}}),
              IsOk());
  EXPECT_LT(effort(), 0.01);
}

// An output that is held still would show only how the disturbance compares with the action.
TEST_P(EachModelKind, LearnsADisturbancesGainFromSteps) {
  DisturbedLoop loop(GetParam());
  while (loop.steps < kStepsToLearn) {
    const double setpoint = loop.steps / 100 % 2 == 0 ? 0 : 1;
    Observation now = loop.Observe();
    now.setpoint = {&setpoint, 1};
    loop.Step(now);
  }
  ExpectTheDisturbancesGain(*loop.controller);
  EXPECT_DOUBLE_EQ(loop.controller->MakeReport().disturbance.at(0),
                   DisturbedLoop::DisturbanceAt(kStepsToLearn - 1));
}

TEST_P(EachModelKind, DoesBetterForBeingToldOfADisturbance) {
  DisturbedLoop loop = Learned();
  config_.disturbances.clear();
  DisturbedLoop blind(GetParam(), config_);
  Eigen::ArrayXd outputs(kStepsToLearn + 300);
  for (double& output : outputs) {
    blind.Step({.state = blind.Observe().state});
    output = blind.output;
  }
  EXPECT_LT(RootMeanSquare(loop.Run(300)), RootMeanSquare(outputs.tail(300)));
}

TEST_P(EachModelKind, LearnsADisturbancesGainFromALog) {
  DisturbedLoop loop(GetParam());
  double action = 0;
  for (int row = 0; row < 1000; ++row) {
    if (row % 7 == 0) action = std::uniform_real_distribution(-1.2, 1.2)(loop.random);
    const Observation now = loop.Observe();
    ASSERT_THAT(loop.controller->LearnRow(
                    {.state = now.state, .action = {&action, 1}, .disturbance = now.disturbance}),
                IsOk());
    loop.Apply(action);
  }
  loop.controller->Converge();
  ExpectTheDisturbancesGain(*loop.controller);
}

TEST_P(EachModelKind, HoldsADisturbanceThatIsOmittedMissingOrASpike) {
  const double last = DisturbedLoop::DisturbanceAt(kStepsToLearn - 1);
  const std::vector<double> held = {last}, unknown = {NAN}, spike = {1e4};
  const std::vector<std::int32_t> missing = {1};
  const auto answer_to = [&](Observation observation) {
    DisturbedLoop loop = Learned();
    observation.state = loop.Observe().state;
    loop.Step(observation);
    EXPECT_DOUBLE_EQ(loop.controller->MakeReport().disturbance.at(0), last);
    return loop.answer();
  };
  const Answer expected = answer_to({.disturbance = held});
  EXPECT_EQ(answer_to({}).action, expected.action);
  EXPECT_EQ(answer_to({.missing = missing, .disturbance = unknown}).action, expected.action);
  const Answer spiked = answer_to({.disturbance = spike});
  EXPECT_EQ(spiked.action, expected.action);
  EXPECT_EQ(spiked.data_fault, DataFault::kOutlier);
}

TEST_P(EachModelKind, MeetsAPreviewedSetpointEarlyAndThenForgetsIt) {
  DisturbedLoop told = Learned();
  DisturbedLoop surprised = Learned();
  constexpr int kChange = 20;
  Eigen::ArrayX2d errors(2 * kChange, 2);
  for (int step = 0; step < errors.rows(); ++step) {
    const std::vector<double> rows = ChangingAt(std::max(kChange - step, 0), 0, 1);
    errors.row(step) << told.output - rows[0], surprised.output - rows[0];
    Observation now = told.Observe();
    now.preview.setpoint = rows;
    told.Step(now);
    now = surprised.Observe();
    now.setpoint = {rows.data(), 1};
    surprised.Step(now);
  }
  EXPECT_LT(RootMeanSquare(errors.col(0)), 0.7 * RootMeanSquare(errors.col(1)));
  EXPECT_EQ(told.controller->config().states[0].target, 0);
  EXPECT_NEAR(told.Run(100).tail(50).mean(), 0, 0.1);
  EXPECT_NEAR(surprised.Run(100).tail(50).mean(), 1, 0.1);
}

TEST_P(EachModelKind, ForecastsWhatAPreviewWillBring) {
  DisturbedLoop loop = Learned();
  constexpr int kAhead = 30;
  std::vector<double> disturbances(kAhead + 1);
  for (int k = 0; k <= kAhead; ++k)
    disturbances[k] = DisturbedLoop::DisturbanceAt(loop.steps - 1 + k);
  const std::vector<double> setpoints = ChangingAt(15, 0, 0.5);
  ASSERT_THAT(loop.controller->Update({.mode = Mode::kFrozen}), IsOk());
  const Forecast forecast =
      loop.controller
          ->MakeForecast(kAhead, {}, {.setpoint = setpoints, .disturbance = disturbances})
          .value();
  EXPECT_NEAR(forecast.predicted_state.back(), 0.5, 0.1);
  EXPECT_NEAR(loop.controller->MakeForecast(kAhead, {})->predicted_state.back(), 0, 0.1);
  for (std::size_t k = 1; k < kAhead; ++k) {
    ASSERT_NEAR(loop.output, forecast.predicted_state[k - 1], 0.08) << "step " << k;
    Observation now = loop.Observe();
    now.preview = {.setpoint = std::span(setpoints).subspan(std::min(k, setpoints.size() - 1)),
                   .disturbance = std::span(disturbances).subspan(k)};
    loop.Step(now);
  }
}

TEST_P(EachModelKind, FollowsUpdatesOfLimitsRiskBandsAndPrices) {
  state_.target = 1;
  DisturbedLoop loop = Learned();
  const auto level_after = [&](const Revision& revision) {
    EXPECT_THAT(loop.controller->Update(revision), IsOk());
    return loop.Run(300).tail(240).mean();
  };
  const auto change = [&](Revision::SignalChange signal, const char* name = "y") {
    signal.name = name;
    return level_after({.signals = {std::move(signal)}});
  };
  EXPECT_NEAR(change({.limit_max = 0.5}), 0.425, 0.075);
  const double careful = change({.limit_max = 0.7});
  EXPECT_NEAR(careful, 0.625, 0.075);
  EXPECT_GT(level_after({.risk = 0.2}), careful + 0.01);
  EXPECT_NEAR(change({.limit_max = HUGE_VAL}), 1, 0.05);
  EXPECT_EQ(loop.answer().limit_risk[0], 0);

  // A price presses the output against one side of its band.
  EXPECT_NEAR(change({.band_min = -0.5, .band_max = 0.5}), 0, 0.55);
  EXPECT_NEAR(change({.weight = 0.1, .price = 10}, "u"), -0.5, 0.1);
  EXPECT_NEAR(change({.band_min = -1}), -1, 0.1);
  EXPECT_NEAR(change({.price = -10}, "u"), 0.5, 0.1);
  change({.price = 0}, "u");
  EXPECT_NEAR(change({.target = 0.2, .band_min = -HUGE_VAL, .band_max = HUGE_VAL}), 0.2, 0.05);
}

TEST(ADoubleIntegrator, FollowsARampWhoseSpeedIsInTheSetpointWithoutLag) {
  const bench::LookaheadRig rig = bench::Ramp();
  plants::LibrarySession session(Controller::Create(rig.config).value());
  EXPECT_NEAR(rig.play(bench::ControlBy(session), 1).scores.at("lag"), 0, 0.1);  // In steps.
}

TEST(Freeze, RefusesASessionThatLooksAhead) {
  const Config plain = {.states = {{.name = "y"}}, .actions = {{.name = "u"}}};
  std::vector<std::pair<const char*, Config>> cases = {
      {"limit", plain}, {"band", plain}, {"price", plain}, {"disturbance", plain}};
  cases[0].second.states[0].limit_min = -1;
  cases[1].second.states[0].band_max = 1;
  cases[2].second.actions[0].price = 1;
  cases[3].second.disturbances = {{}};
  for (const auto& [word, config] : cases) {
    DisturbedLoop loop(ModelKind::kAffine, config);
    while (loop.steps < 100) loop.Step({.state = loop.Observe().state});
    EXPECT_THAT(Freeze(*loop.controller), Fails(Code::kFailedPrecondition, word));
  }
}

TEST(ABadPreviewOrDisturbance, IsRefusedByNameAndChangesNothing) {
  Config config = DisturbedLoop::ConfigFor(ModelKind::kAffine);
  config.states.push_back({.name = "z", .band_min = -1, .band_max = 1});
  const std::vector<double> state = {0.1, 0.2}, one = {0}, three = {0, 0, 0}, broken = {0, NAN};
  const std::vector<double> first_broken = {HUGE_VAL, 0}, high = {0, 0, 0, 2}, nan = {NAN};
  const std::vector<double> too_long(kMaxPreviewRows + 1);
  const std::vector<std::int32_t> beyond = {3};
  const std::vector<std::pair<const char*, Observation>> cases = {
      {"disturbance has 3 values, but must have 1", {.disturbance = three}},
      {"disturbance[0] (d) is nan", {.disturbance = nan}},
      {"missing[0] is 3", {.missing = beyond}},
      {"preview.setpoint has 3 values", {.preview = {.setpoint = three}}},
      {"preview.setpoint[0] is inf", {.preview = {.setpoint = first_broken}}},
      {"preview.disturbance[1] is nan", {.preview = {.disturbance = broken}}},
      {"at most 500 whole rows", {.preview = {.disturbance = too_long}}},
      {"preview.band_min has 1 values", {.preview = {.band_min = one}}},
      {"preview.band_max[1] is nan", {.preview = {.band_max = broken}}},
      {"in row 1 of the preview, band_min of z is 2", {.preview = {.band_min = high}}},
      {"preview.price[1] is nan", {.preview = {.price = broken}}},
      {"preview.price has 501 values", {.preview = {.price = too_long}}},
  };
  const auto refusing = Controller::Create(config).value();
  const auto spared = Controller::Create(config).value();
  // What a state has no use for is ignored.
  const Observation good = {.state = state,
                            .preview = {.setpoint = broken,
                                        .band_min = first_broken,
                                        .price = std::span(too_long).first(kMaxPreviewRows)}};
  for (auto [words, observation] : cases) {
    ASSERT_THAT(refusing->Step(good), IsOk());
    ASSERT_THAT(spared->Step(good), IsOk());
    ASSERT_EQ(refusing->answer().action, spared->answer().action);
    observation.state = observation.setpoint = state;
    EXPECT_THAT(refusing->Step(observation), Fails(Code::kInvalidArgument, words));
    if (!observation.disturbance.empty() || !observation.missing.empty()) continue;
    EXPECT_THAT(refusing->MakeForecast(3, {}, observation.preview),
                Fails(Code::kInvalidArgument, words));
  }
  EXPECT_EQ(refusing->config().states[0].target, 0);
  EXPECT_THAT(refusing->Evaluate(state, {}, three), Fails(Code::kInvalidArgument, "disturbance"));
  EXPECT_THAT(refusing->LearnRow({.state = state, .disturbance = nan}),
              Fails(Code::kInvalidArgument, "disturbance"));
}

TEST(APreviewedPath, TurnsAPeriodicStateOnAndOn) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const Config config = {.states = {{.scale = 0.05, .min = 0, .max = kTurn, .periodic = true}},
                         .actions = {{.scale = 0.1, .target = 0.03}},
                         .approximator = Approximator::kLinear};
  const auto controller = Controller::Create(config).value();
  PlantRandom random = PrivateStream(1, "wheel");
  double angle = 0;
  double worst = 0;
  Eigen::ArrayXd path(20);
  for (int step = 0; step < 1000; ++step) {
    for (int k = 0; k < 20; ++k) path(k) = std::fmod(0.03 * (step + k), kTurn);
    const double reading = std::fmod(angle + kTurn, kTurn);
    ASSERT_THAT(
        controller->Step({.state = {&reading, 1}, .preview = {.setpoint = {path.data(), 20}}}),
        IsOk());
    angle += controller->answer().action[0] + 0.002 * std::normal_distribution()(random);
    if (step > 400) worst = std::max(worst, std::abs(std::remainder(angle - path(1), kTurn)));
  }
  EXPECT_LT(worst, 0.1);
}

TEST(ALimitBehindADelay, RaisesNoAlarmUnderATrueForecastAndShrugsOffOneWildCell) {
  Config config = DisturbedLoop::ConfigFor(ModelKind::kAffine);
  config.states[0].target = 2;
  config.states[0].limit_max = 1;
  config.delay_steps = 3;
  DisturbedLoop loop(ModelKind::kAffine, config);
  Eigen::ArrayXd forecast(20);
  int alarms = 0;
  double sum = 0;
  while (loop.steps < 1300) {
    for (int k = 0; k < 20; ++k) forecast(k) = DisturbedLoop::DisturbanceAt(loop.steps + k);
    if (loop.steps == 1000) forecast(1) = -99;
    Observation observation = loop.Observe();
    observation.preview.disturbance = {forecast.data(), 20};
    loop.Step(observation);
    if (loop.steps > 700 && loop.steps <= 1000 &&
        loop.answer().condition == Condition::kLimitAtRisk)
      ++alarms;
    if (loop.steps > 1200) sum += loop.output;
  }
  EXPECT_LE(alarms, 9);
  EXPECT_GT(sum / 100, 0.85);
}

}  // namespace
}  // namespace wary
