// Limits, bands, prices, disturbances and previews in the `wary` command.

#include <cmath>
#include <random>

#include "client/cli/formats/preview_file.h"
#include "tests/cli/command_fixture.h"
#include "tests/support/status_matchers.h"
#include "tests/support/tank.h"

namespace wary {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsNan;

class LookaheadCommandTest : public CommandTest {
 protected:
  v1::Session Session() { return server_.Connect().GetSession("s").value(); }

  absl::StatusOr<v1::Preview> Preview(const std::string& text) {
    Config config = Tank::MakeConfig();
    config.disturbances.push_back({.name = "wind"});
    Write("ahead.csv", text);
    return cli::ReadPreviewFile(directory_ / "ahead.csv", config, std::vector<double>{3, 4});
  }
};

TEST_F(LookaheadCommandTest, AConfigFileAndTheUpdateFlagsSetEveryPart) {
  Write("s.yaml", R"(
states:
  - {name: level, scale: 0.3, target: 1.2, limit_min: -3, limit_max: 1}
  - {name: heat, scale: 0.3, band_min: -0.5, band_max: 0.5}
actions:
  - {name: valve, scale: 0.3, min: -2, max: 2}
  - {name: burner, scale: 0.3, min: -2, max: 2, price: 0.1}
disturbances: [{name: inflow, scale: 0.5}]
risk: 0.01
)");
  Succeed("wary sessions create s.yaml s");
  EXPECT_EQ(Session().config().SerializeAsString(),
            ToProto(Resolve(Tank::MakeConfig()).value()).SerializeAsString());

  EXPECT_THAT(
      Succeed("wary sessions update s --limit_min level=none --limit_max level=2 --band_min heat=0 "
              "--band_max heat=none --price valve=-1 --risk=0.02"),
      ContainsRegex("Limit max +Band min +Price\n.*inflow +disturbance +0.5.*limit: 0.02"));
  const v1::SessionConfig config = Session().config();
  EXPECT_FALSE(config.states(0).has_limit_min() || config.states(1).has_band_max());
  EXPECT_EQ(config.states(0).limit_max(), 2);
  EXPECT_EQ(config.states(1).band_min(), 0);
  EXPECT_EQ(config.actions(0).price(), -1);
  ExpectFailure("wary sessions update s --limit_max level=high", 2, "NAME=NUMBER or NAME=none");
  ExpectFailure("wary sessions update s --price valve=none", 2, "NAME=NUMBER");
  ExpectFailure("wary sessions update s --risk=2", 2, "risk");
  Write("bad.json", R"({"states": ["x"], "actions": ["u"], "disturbances": [{"weight": 1}]})");
  ExpectFailure("wary sessions create bad.json", 2, "weight");
}

TEST_F(LookaheadCommandTest, APreviewFileHoldsWhatItLeavesOut) {
  const v1::Preview preview =
      Preview("Time;Wind (m/s);heat_band_min;valve_price\n08:00;;0,25;1\n08:15;6,5;;2\n").value();
  EXPECT_THAT(preview.disturbance(), ElementsAre(3, 4, 3, 6.5));
  EXPECT_THAT(preview.band_min(), ElementsAre(IsNan(), 0.25, IsNan(), 0.25));
  EXPECT_THAT(preview.price(), ElementsAre(1, 0.1, 2, 0.1));
  EXPECT_THAT(preview.band_max(), IsEmpty());
  EXPECT_THAT(preview.setpoint(), IsEmpty());
  EXPECT_THAT(Preview("level_setpoint\n0.5\n0.75\n")->setpoint(), ElementsAre(0.5, 0, 0.75, 0));

  std::string longest = "wind\n";
  for (int k = 0; k < kMaxPreviewRows; ++k) longest += "1\n";
  EXPECT_THAT(Preview(longest), IsOk());
  for (const auto& [text, cause] :
       {std::pair<std::string, const char*>{longest + "1\n", "at most 500 rows"},
        {"wind,inflwo\n1,2\n", "unknown column \"inflwo\""},
        {"level_band_min\n1\n", "unknown column"},
        {"step\n1\n", "no column"},
        {"wind\n1\nstrong\n", "line 3"},
        {"wind,inflow\n1,2\n,\n3,4\n", "empty row"},
        {"wind\n", "no rows"},
        {"", "empty"}}) {
    EXPECT_THAT(Preview(text), Fails(Code::kInvalidArgument, cause)) << text;
  }
}

TEST_F(LookaheadCommandTest, ALogTeachesADisturbancesGainAndAForecastUsesIt) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  std::string log = "outdoor,air,valve\n";
  double air = 20;
  double outdoor = 5;
  for (int k = 0; k < 2000; ++k) {
    const double valve = 50 + 2 * (20 - air) + 5 * normal(random);
    absl::StrAppend(&log, k % 50 == 9 ? "" : absl::StrCat(outdoor), ",", air, ",", valve, "\n");
    air += 0.1 * (0.6 * outdoor + 0.34 * valve - air) + 0.02 * normal(random);
    outdoor += 0.05 * (5 - outdoor) + 0.5 * normal(random);
  }
  Write("log.csv", log);
  Write("s.yaml",
        "{states: [{name: air, target: 20}], actions: [{name: valve, min: 0, max: 100, scale: 5}], "
        "disturbances: [{name: outdoor, scale: 2}]}");
  Succeed("wary sessions create s.yaml s");
  const Result trained = Shell("wary train --session=s log.csv");
  EXPECT_THAT(trained.out, ContainsRegex("of a disturbance\n.*outdoor +air")) << trained.err;
  EXPECT_THAT(trained.err, HasSubstr("Missing readings: 40"));
  ASSERT_EQ(Session().report().disturbance_responses_size(), 1);
  EXPECT_NEAR(Session().report().disturbance_responses(0).gain(), 0.6, 0.03);

  v1::StepRequest step;
  step.set_session_id("s");
  step.set_sequence(1);
  step.add_state(20);
  step.add_disturbance(5);
  ASSERT_THAT(server_.Connect().Step(step), IsOk());
  Write("ahead.csv", "outdoor\n5\n10\n");
  const std::string end = Succeed(
      "wary sessions forecast s --steps=80 --actions=50 --preview=ahead.csv | awk 'END {print "
      "$4}'");
  EXPECT_NEAR(std::stod(end), 0.6 * 10 + 0.34 * 50, 0.2);
}

TEST_F(LookaheadCommandTest, WhatLooksAheadCannotBeTakenAway) {
  for (const auto& [cause, config] :
       {std::pair{"limit", "{states: [{limit_max: 1}], actions: [u]}"},
        {"band", "{states: [{band_min: 1}], actions: [u]}"},
        {"price", "{states: [x], actions: [{price: 1, min: 0, max: 1}]}"},
        {"disturbance", "{states: [x], actions: [u], disturbances: [d]}"}}) {
    Write("s.yaml", config);
    Succeed("wary sessions create s.yaml s");
    for (const char* command : {"policy s s.h", "policy s s.json", "pid s"}) {
      ExpectFailure(absl::StrCat("wary sessions ", command), 1, cause);
    }
    Succeed("test ! -e s.h -a ! -e s.json && wary sessions delete s");
  }
}

}  // namespace
}  // namespace wary
