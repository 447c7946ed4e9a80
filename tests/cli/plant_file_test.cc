#include "client/cli/formats/plant_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/plants/catalogue.h"
#include "client/plants/simulation.h"
#include "proto/convert.h"
#include "tests/support/server_process.h"

namespace wary::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kPlant = R"(a: [[1, 0.1], [0, 0.9]]
b: [[0], [0.5]]
noise_terms:
  - b: [[0], [0.25]]
additive_covariance: [[0.25, 0], [0, 0.25]]
state_cost: [[10, 0], [0, 1]]
action_cost: [[0.5]]
)";

absl::StatusOr<Plant> Read(const std::string& text) {
  const TempDir directory;
  std::ofstream(directory / "plant.yaml", std::ios::binary) << text;
  return ReadPlantFile(directory / "plant.yaml");
}

std::string Edited(const std::string& from, const std::string& to) {
  return absl::StrReplaceAll(kPlant, {{from, to}});
}

TEST(PlantFileTest, TheLateCartIsTheCartOfTheDocsButForItsDelay) {
  Plant from_file = ReadPlantFile(WARY_PLANTS_DIR "/cart.yaml").value();
  from_file.undeclared_delay_steps = 1;
  const Plant built_in = MakePlant("late-cart").value();
  EXPECT_EQ(ToProto(Resolve(built_in.config).value()).DebugString(),
            ToProto(from_file.config).DebugString());
  Simulation first(from_file, 1);
  Simulation second(built_in, 1);
  for (const double force : {1, -2, 3, 0}) {
    EXPECT_NEAR(first.Step(std::vector{force}), second.Step(std::vector{force}), 1e-12);
  }
}

TEST(PlantFileTest, EverySpellingGivesTheSamePlant) {
  std::string utf16 = "\xFF\xFE";
  for (const char letter : std::string(kPlant)) utf16 += {letter, '\0'};
  for (const std::string& text : std::vector<std::string>{
           kPlant, utf16, Edited("\n", "\r"), "\xEF\xBB\xBF" + Edited("\n", "\r\n\r\n"),
           std::string("---\n# A comment.\n") + kPlant + "...\n",
           ("A: [[1, .1], [0, 9E-1]]\nB: [0, '0.5']\nNoise_Terms: [{B: [0, +0.5], variance: "
            "0.25}]\n"
            "additive_stddev: 0.5\nstate_cost: [10, 1]\naction_cost: 0.5"),
           ("{\n\t\"a\":[[1,0.1],[0,0.9]],\n\t\"b\":[0,0.5],\"noise_terms\":[{\"b\":[0,0.25]}],"
            "\"additive_covariance\":0.25,\"state_cost\":[10,1],\"action_cost\":[0.5]}")}) {
    SCOPED_TRACE(text);
    const absl::StatusOr<Plant> plant = Read(text);
    ASSERT_TRUE(plant.ok()) << plant.status();
    const LinearPlant& linear = *plant->linear;
    EXPECT_THAT(Flatten(linear.a), ElementsAre(1, 0.1, 0, 0.9));
    EXPECT_THAT(Flatten(linear.b), ElementsAre(0, 0.5));
    ASSERT_EQ(linear.noise_terms.size(), 1);
    EXPECT_THAT(Flatten(linear.noise_terms[0].a), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(Flatten(linear.noise_terms[0].b), ElementsAre(0, 0.25));
    EXPECT_THAT(Flatten(linear.additive_covariance), ElementsAre(0.25, 0, 0, 0.25));
    EXPECT_THAT(Flatten(CostOf(plant->config).state), ElementsAre(10, 0, 0, 1));
    EXPECT_THAT(Flatten(CostOf(plant->config).action), ElementsAre(0.5));
  }
}

TEST(PlantFileTest, SignalsAndFullCostsReachTheConfig) {
  const Config config = Read(Edited("[[10, 0], [0, 1]]", "[[10, 1], [1, 1]]") +
                             "actions: [{name: valve, scale: 2, min: -3, max: 4, max_rate: 5}]")
                            .value()
                            .config;
  EXPECT_THAT(config.state_cost, ElementsAre(10, 1, 1, 1));
  const Signal& valve = config.actions[0];
  EXPECT_EQ(valve.name, "valve");
  EXPECT_THAT((std::vector{valve.scale, valve.min, valve.max, valve.max_rate}),
              ElementsAre(2, -3, 4, 5));
}

TEST(PlantFileTest, ABadFileIsRefusedWithItsLineAndCause) {
  const std::string plant = kPlant;
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {Edited("state_cost", "state_cots"), "plant.yaml:6: unknown key \"state_cots\""},
           {Edited("  - b", "  - c"), ":4: unknown key \"c\" in noise_terms[0]"},
           {plant + "A: 2", ":8: a is given twice"},
           {Edited("0.9", "0.9x"), ":1: a[1][1] is \"0.9x\", but must be one finite number"},
           {Edited("0.9", "nan"), "a[1][1] is \"nan\""},
           {Edited("[[0.5]]", "0,5"), ":7: action_cost is \"0,5\""},
           {Edited("[[0.5]]", ""), ":7: action_cost is empty"},
           {Edited("0.9", "0,9"), ":1: a[1] has length 3, but the first row has length 2"},
           {Edited("[[0], [0.5]]", "[[0, 0.5]]"), ":2: b is 1×2"},
           {Edited("[[0], [0.25]]", "0.25"), ":4: noise_terms[0].b is 1×1, but must be 2×1"},
           {Edited("[[10, 0], [0, 1]]", "[[1, 2], [2, 1]]"), ":6: state_cost must be symmetric"},
           {Edited("[[0.5]]", "0"), ":7: action_cost must be symmetric and positive definite"},
           {plant + "additive_stddev: 1", ":8: additive_stddev cannot stand beside"},
           {plant + "states: [{name: x}]", ":8: states lists 1, but a and b call for 2"},
           {plant + "states: [{name: x}, {name: x}]", "names must be unique"},
           {absl::StrCat(plant, "---\n", plant), "must hold only one"},
           {Edited("  - b", "\t- b"), "of \"\\t- b"},
           {"a: 1", "lacks the key b"},
           {"a: [1,\nb: 2", "not valid YAML or JSON"},
           {"", "the file is empty"},
           {",", "plant.yaml"},
           {"a: &loop [*loop]\nb: 1", "a[0][0] is a list"},
           {"a: " + std::string(100'000, '['), "not valid YAML or JSON"},
           {"b: 1\na: [" + absl::StrReplaceAll(std::string(65, '1'), {{"1", "1,"}}) + "]",
            ":2: a has 65 entries, but the limit is 64"},
           {std::string(5 << 20, '#'), "longer than the limit"}}) {
    const absl::Status status = Read(text).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << message;
    EXPECT_THAT(status.message(), HasSubstr(message));
  }
}

}  // namespace
}  // namespace wary::cli
