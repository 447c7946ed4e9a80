#include "core/config.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>

namespace wary {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Config TwoByOne() { return {.states = {{}, {}}, .actions = {{}}}; }

Config Ranged() {
  return {.states = {{.name = "angle", .min = -2, .max = 2}, {.min = 300, .max = 340}},
          .actions = {{.name = "heat"}}};
}

void ExpectRefusal(const absl::Status& status, const std::string& words) {
  EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << words;
  EXPECT_THAT(std::string(status.message()), HasSubstr(words));
}

TEST(Resolve, FillsInDefaults) {
  const Config config = Resolve(TwoByOne()).value();
  EXPECT_EQ(config.states[1].name, "x2");
  EXPECT_EQ(config.actions[0].name, "u1");
  EXPECT_EQ(config.states[0].scale, 1);
  EXPECT_EQ(config.states[0].target, 0);
  EXPECT_EQ(config.actions[0].weight, 1);
  EXPECT_EQ(config.actions[0].target, std::nullopt);
  EXPECT_EQ(config.approximator, Approximator::kLinear);
  EXPECT_EQ(config.discount, 1);
}

TEST(Resolve, TakesDefaultsFromRanges) {
  const Config config = Resolve(Resolve(Ranged()).value()).value();
  EXPECT_EQ(config.states[1].scale, 10);
  EXPECT_EQ(config.states[1].weight, 0.01);
  EXPECT_EQ(config.states[0].target, 0);
  EXPECT_EQ(config.states[1].target, 320);
  EXPECT_EQ(config.approximator, Approximator::kRbf);
  EXPECT_LT(config.discount, 1);
}

TEST(Resolve, PicksLinearNetworksBeyondTheRbfLimit) {
  Config config = TwoByOne();
  config.states.assign(kMaxRbfStates + 1, {.min = -1, .max = 1});
  EXPECT_EQ(Resolve(config).value().approximator, Approximator::kLinear);
  config.approximator = Approximator::kRbf;
  ExpectRefusal(Resolve(config).status(), "RBF networks take at most");
}

TEST(Resolve, JudgesCostsAlikeInAnyUnits) {
  for (const double unit : {1e-6, 1.0, 1e6}) {
    Config config{.states = {{.scale = unit}, {.scale = 1 / unit}}, .actions = {{}}};
    const auto with_coupling = [&](double coupling) {
      config.state_cost = {1 / (unit * unit), coupling, coupling, unit * unit};
      return Resolve(config);
    };
    EXPECT_EQ(with_coupling(1).value().states[0].weight, std::nullopt);
    ExpectRefusal(with_coupling(1.001).status(), "must be positive semidefinite");
  }
}

TEST(Resolve, NamesTheFieldTheValueAndTheRule) {
  const std::vector<std::pair<std::string, std::function<void(Config&)>>> cases = {
      {"states has 0 signals", [](Config& c) { c.states.clear(); }},
      {"actions has 33 signals, but it must have 1 to 32", [](Config& c) { c.actions.resize(33); }},
      {"actions[0].name is \"x1\"", [](Config& c) { c.actions[0].name = "x1"; }},
      {"no control characters", [](Config& c) { c.states[0].name = "a\nb"; }},
      {"states[1].scale is nan", [](Config& c) { c.states[1].scale = NAN; }},
      {"states[1].scale is 0", [](Config& c) { c.states[1].scale = 0; }},
      {"states[1].scale is 1e+200", [](Config& c) { c.states[1].scale = 1e200; }},
      {"actions[0].max is inf", [](Config& c) { c.actions[0].max = INFINITY; }},
      {"above min, which is 2", [](Config& c) { c.actions[0] = {.min = 2, .max = 2}; }},
      {"needs a target", [](Config& c) { c.states[0].min = 1; }},
      {"states[0].target is 3", [](Config& c) { c.states[0] = {.max = 2, .target = 3}; }},
      {"states[0].target is 1e+15", [](Config& c) { c.states[0].target = 1e15; }},
      {"needs both min and max", [](Config& c) { c.states[0].periodic = true; }},
      {"only states", [](Config& c) { c.actions[0].periodic = true; }},
      {"only actions", [](Config& c) { c.states[0].max_rate = 1; }},
      {"actions[0].max_rate is 0", [](Config& c) { c.actions[0].max_rate = 0; }},
      {"states[0].weight is -1", [](Config& c) { c.states[0].weight = -1; }},
      {"actions[0].weight is 0", [](Config& c) { c.actions[0].weight = 0; }},
      {"of the largest", [](Config& c) { c.actions[0].weight = 1e-40; }},
      {"at least one state", [](Config& c) { c.states = {{.weight = 0}}; }},
      {"state_cost has 3 values", [](Config& c) { c.state_cost = {1, 0, 1}; }},
      {"state_cost[1] is nan", [](Config& c) { c.state_cost = {1, NAN, 0, 1}; }},
      {"must be symmetric", [](Config& c) { c.state_cost = {1, 0.5, 0, 1}; }},
      {"state_cost[2] is 1", [](Config& c) { c.state_cost = {0, 1, 1, 1}; }},
      {"state_cost is indefinite",
       [](Config& c) {
         c.states.resize(3);
         c.state_cost = {1, -0.9, -0.9, -0.9, 1, -0.9, -0.9, -0.9, 1};
       }},
      {"action_cost is indefinite or singular",
       [](Config& c) {
         c.actions.resize(2);
         c.action_cost = {1, 1, 1, 1};
       }},
      {"unset beside action_cost",
       [](Config& c) {
         c.actions[0].weight = 1;
         c.action_cost = {1};
       }},
      {"discount is 0", [](Config& c) { c.discount = 0; }},
      {"discount is nan", [](Config& c) { c.discount = NAN; }},
      {"delay_steps is -1", [](Config& c) { c.delay_steps = -1; }},
      {"\"x1\" lacks them", [](Config& c) { c.approximator = Approximator::kRbf; }},
      {"initial_gain has 1 values", [](Config& c) { c.initial_gain = {1}; }},
      {"initial_gain[1] is 1e+100", [](Config& c) { c.initial_gain = {1, 1e100}; }},
      {"initial_state_matrix is empty", [](Config& c) { c.initial_action_matrix = {1, 1}; }},
      {"would never drive", [](Config& c) { c.fallback_gain = {1, 1}; }},
      {"states[0].limit_max is nan", [](Config& c) { c.states[0].limit_max = NAN; }},
      {"states[0].band_min is -inf", [](Config& c) { c.states[0].band_min = -HUGE_VAL; }},
      {"above limit_min, which is 2",
       [](Config& c) { c.states[0] = {.limit_min = 2, .limit_max = 2}; }},
      {"above band_min, which is 2",
       [](Config& c) { c.states[0] = {.band_min = 2, .band_max = 1}; }},
      {"must overlap the state's range",
       [](Config& c) { c.states[0] = {.max = 1, .band_min = 2}; }},
      {"a periodic state cannot have a limit",
       [](Config& c) { c.states[0] = {.min = 0, .max = 6, .periodic = true, .limit_max = 5}; }},
      {"because \"x1\" has a band",
       [](Config& c) {
         c.states[0].band_max = 1;
         c.state_cost = {1, 0.5, 0.5, 1};
       }},
      {"actions[0].limit_min is 1", [](Config& c) { c.actions[0].limit_min = 1; }},
      {"states[1].price is 1", [](Config& c) { c.states[1].price = 1; }},
      {"actions[0].price is inf", [](Config& c) { c.actions[0].price = HUGE_VAL; }},
      {"risk is 0,", [](Config& c) { c.risk = 0; }},
      {"risk is 0.3", [](Config& c) { c.risk = 0.3; }},
      {"risk is nan", [](Config& c) { c.risk = NAN; }},
      {"disturbances has 17 signals", [](Config& c) { c.disturbances.resize(17); }},
      {"disturbances[0].scale is 0", [](Config& c) { c.disturbances = {{.scale = 0}}; }},
      {"only a name and a scale", [](Config& c) { c.disturbances = {{.weight = 1}}; }},
      {"disturbances[0].name is \"u1\"", [](Config& c) { c.disturbances = {{.name = "u1"}}; }},
  };
  for (const auto& [words, spoil] : cases) {
    Config config = TwoByOne();
    spoil(config);
    ExpectRefusal(Resolve(config).status(), words);
  }
}

TEST(Revise, ChangesOnlyWhatIsNamed) {
  const Config config =
      Revise(Resolve(Ranged()).value(), {.mode = Mode::kFrozen,
                                         .signals = {{.name = "heat", .weight = 3, .max = 5}},
                                         .state_cost = {2, 0, 0, 1}})
          .value();
  EXPECT_EQ(config.mode, Mode::kFrozen);
  EXPECT_EQ(config.actions[0].weight, 3);
  EXPECT_EQ(config.actions[0].max, 5);
  EXPECT_EQ(config.actions[0].scale, 1);
  EXPECT_EQ(config.states[0].weight, std::nullopt);
  EXPECT_EQ(config.states[1].target, 320);
  EXPECT_THAT(config.state_cost, ElementsAre(2, 0, 0, 1));
}

TEST(Resolve, RestsABandedStateInsideItsBand) {
  const Config config =
      Resolve({.states = {{.band_min = 20, .band_max = 24}, {.target = 9, .band_max = 5}},
               .actions = {{}},
               .disturbances = {{}}})
          .value();
  EXPECT_EQ(config.states[0].target, 22);
  EXPECT_EQ(config.states[1].target, 5);
  EXPECT_EQ(config.disturbances[0].name, "d1");
}

TEST(Resolve, FillsInTheRiskOnlyBesideALimit) {
  EXPECT_EQ(Resolve({.states = {{}}, .actions = {{}}})->risk, std::nullopt);
  EXPECT_EQ(Resolve({.states = {{.limit_max = 1}}, .actions = {{}}})->risk, 0.001);
}

TEST(Revise, TakesASideOfALimitOrBandAwayForAnInfinity) {
  Config config = Resolve(TwoByOne()).value();
  const auto revise = [&](const Revision::SignalChange& change) {
    return Revise(config, {.signals = {change}});
  };
  config = revise({.name = "x1", .limit_min = -2, .limit_max = 2, .band_min = -1}).value();
  config = revise({.name = "x1", .limit_max = HUGE_VAL, .band_min = -HUGE_VAL}).value();
  EXPECT_EQ(config.states[0].limit_min, -2);
  EXPECT_EQ(config.states[0].limit_max, std::nullopt);
  EXPECT_EQ(config.states[0].band_min, std::nullopt);
  ExpectRefusal(revise({.name = "x1", .limit_min = HUGE_VAL}).status(), "limit_min is inf");
  ExpectRefusal(revise({.name = "x1", .limit_max = -3}).status(), "above limit_min");
  ExpectRefusal(Revise(config, {.risk = 0.5}).status(), "risk is 0.5");
}

TEST(Revise, RefusesWhatCannotChange) {
  const Config config = Resolve(Ranged()).value();
  ExpectRefusal(Revise(config, {.signals = {{.name = "nope"}}}).status(), "\"nope\"");
  ExpectRefusal(Revise(config, {.signals = {{.name = "angle", .max = 3}}}).status(), "is fixed");
  ExpectRefusal(Revise(config, {.signals = {{.name = "heat"}, {.name = "heat"}}}).status(), "once");
  ExpectRefusal(Revise(config, {.signals = {{.name = "heat", .weight = NAN}}}).status(), "is nan");
}

TEST(CheckSetpoint, FollowsTheRulesForTargets) {
  const Config config = Resolve(Ranged()).value();
  EXPECT_TRUE(CheckSetpoint(config, std::vector{2.0, 300.0}).ok());
  ExpectRefusal(CheckSetpoint(config, std::vector{0.0}), "setpoint has 1 values");
  ExpectRefusal(CheckSetpoint(config, std::vector{0.0, 299.0}), "setpoint[1] is 299");
  ExpectRefusal(CheckSetpoint(config, std::vector<double>{NAN, 310}), "setpoint[0] is nan");
}

}  // namespace
}  // namespace wary
