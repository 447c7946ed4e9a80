// What every session promises of every step, whatever its networks and features.

#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/loop.h"

namespace {
std::size_t allocations = 0;
}  // namespace

// The linker sends the allocator's calls here (--wrap). _Znwm is operator new.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void* __real_malloc(std::size_t size);
void* __real_calloc(std::size_t count, std::size_t size);
void* __real__Znwm(std::size_t size);
void* __wrap_malloc(std::size_t size) { return ++allocations, __real_malloc(size); }
void* __wrap_calloc(std::size_t count, std::size_t size) {
  return ++allocations, __real_calloc(count, size);
}
void* __wrap__Znwm(std::size_t size) { return ++allocations, __real__Znwm(size); }
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace wary {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Truly;

using Fields = std::map<std::string, std::vector<double>>;

// Saves into `fields`, or restores from them.
class MapArchive final : public Archive {
 public:
  MapArchive(Fields& fields, bool restore) : fields_(fields), restore_(restore) {}

  void Numbers(std::string_view name, std::span<double> values) override {
    const std::string key = path_.back() + std::string(name);
    if (!restore_) {
      EXPECT_TRUE(fields_.try_emplace(key, values.begin(), values.end()).second) << key;
      return;
    }
    ASSERT_EQ(fields_[key].size(), values.size()) << key;
    std::ranges::copy(fields_[key], values.begin());
  }
  void Integer(std::string_view name, std::int64_t& value, std::int64_t min,
               std::int64_t max) override {
    auto number = static_cast<double>(value);
    Number(name, number);
    value = static_cast<std::int64_t>(number);
    EXPECT_TRUE(min <= value && value <= max) << name;
  }
  void Enter(std::string_view name) override {
    path_.push_back(path_.back() + std::string(name) + ".");
  }
  void Leave() override { path_.pop_back(); }

 private:
  Fields& fields_;
  bool restore_;
  std::vector<std::string> path_ = {""};
};

Fields Save(Controller& controller) {
  Fields fields;
  MapArchive archive(fields, false);
  controller.Transfer(archive);
  return fields;
}

TEST(UndoneRefit, IsCountedOnceAndLearningGoesOn) {
  Loop loop(PlantNamed("random-4x2"));
  loop.Run(300);
  ASSERT_EQ(loop.controller->MakeReport().undone_updates, 0);
  Fields fields = Save(*loop.controller);
  fields.at("learner.affine.model.error_model.slope")[0] = HUGE_VAL;
  MapArchive archive(fields, true);
  loop.controller->Transfer(archive);
  loop.Run(300);
  EXPECT_EQ(Save(*loop.controller).at("intake.monitor.undone_updates")[0], 1);
  EXPECT_EQ(loop.controller->MakeReport().undone_updates, 1);
  EXPECT_LT(loop.CostRatio(), 1.2);
}

struct Case {
  const char* label;
  const char* plant;
  bool ranges;
  int steps;
};

class EverySession : public testing::TestWithParam<Case> {
 protected:
  static Plant Make() {
    const Plant plant = PlantNamed(GetParam().plant);
    return GetParam().ranges ? WithRanges(plant) : plant;
  }

  Loop loop_{Make()};
  int steps_ = GetParam().steps;
};

INSTANTIATE_TEST_SUITE_P(, EverySession,
                         testing::Values(Case{"Linear", "random-4x2", false, 300},
                                         Case{"FullStore", "suspension", false, 5500},
                                         Case{"Large", "random-36x18", false, 12},
                                         Case{"Fault", "reversal", false, 1030},
                                         Case{"DelayRateSetpoint", "heater", false, 650},
                                         Case{"Rbf", "pendulum", false, 230},
                                         Case{"RbfPaths", "tanks-minimum-phase", true, 40},
                                         Case{"RbfCurvedPaths", "cart-pole-swing-up", false, 50},
                                         Case{"RbfTerminal", "cart-pole-balance", false, 60},
                                         Case{"RbfDelayRateSetpoint", "heater", true, 630}),
                         [](const auto& tested) { return tested.param.label; });

TEST_P(EverySession, AllocatesNothingInAStep) {
  const std::size_t before = allocations;
  const Vector proof = Vector::Random(steps_);
  ASSERT_GT(allocations, before) << "the allocator is not being watched " << proof(0);
  for (int step = 0; step < steps_; ++step) {
    const Observation observation = loop_.simulation.Observe();
    allocations = 0;
    const bool ok = loop_.controller->Step(observation).ok();
    ASSERT_EQ(allocations, 0) << "step " << step;
    ASSERT_TRUE(ok);
    loop_.simulation.Step(loop_.answer().action);
  }
}

TEST(ASessionWithoutScales, FindsThemWithoutAllocatingAndIsRestoredMidway) {
  const Config config = {.states = {{}}, .actions = {{}}, .initial_gain = {-1e-15}};
  const auto controller = Controller::Create(config).value();
  std::vector<double> state = {1e4};
  for (int step = 0; step < 30; ++step) {
    Fields saved = Save(*controller);
    MapArchive archive(saved, true);
    const auto restored = Controller::Create(controller->config()).value();
    restored->Transfer(archive);
    allocations = 0;
    const bool ok = controller->Step({.state = state}).ok();
    ASSERT_EQ(allocations, 0) << "step " << step;
    ASSERT_TRUE(ok && restored->Step({.state = state}).ok());
    ASSERT_EQ(restored->answer().action, controller->answer().action) << "step " << step;
    state[0] = 0.9 * state[0] + 1e8 * controller->answer().action[0];
  }
  EXPECT_NEAR(controller->MakeReport().model.action_matrix[0], 1e8, 2e7);
}

TEST_P(EverySession, ContinuesBitForBitWhenRestored) {
  loop_.Run(steps_);
  Fields saved = Save(*loop_.controller);
  const auto restored = Controller::Create(loop_.controller->config()).value();
  MapArchive archive(saved, true);
  restored->Transfer(archive);
  for (int step = 0; step < std::min(steps_, 100); ++step) {
    ASSERT_TRUE(restored->Step(loop_.simulation.Observe()).ok());
    loop_.Run(1);
    ASSERT_EQ(restored->answer().action, loop_.answer().action) << "step " << step;
  }
  EXPECT_TRUE(Save(*restored) == Save(*loop_.controller));
}

TEST_P(EverySession, IsUnchangedByQuestionsAndRefusals) {
  Loop undisturbed(Make());
  const std::vector<double> far(loop_.plant.config.states.size(), 7);
  std::vector<double> broken = far;
  broken.back() = std::nan("");
  for (int step = 0; step < std::min(steps_, 60); ++step) {
    ASSERT_TRUE(loop_.controller->Evaluate(far, {}).ok());
    if (step % 20 == 0) loop_.controller->MakeReport();
    EXPECT_THAT(loop_.controller->Step({.state = broken}).message(), HasSubstr("must be finite"));
    EXPECT_FALSE(loop_.controller->Step({.state = far, .setpoint = broken}).ok());
    EXPECT_THAT(loop_.controller->Step({}).message(), HasSubstr("state has 0 values"));
    loop_.Run(1);
    undisturbed.Run(1);
  }
  EXPECT_TRUE(Save(*undisturbed.controller) == Save(*loop_.controller));
}

TEST(ASessionThatStartsAtATrim, IsUnchangedByBeingSavedAfterItsFirstStep) {
  const auto run = [](bool save) {
    const auto controller = Controller::Create({.states = {{}}, .actions = {{}}}).value();
    const std::vector<double> trim = {80};
    std::vector<double> state = {100};
    EXPECT_TRUE(controller->Step({.state = state, .applied_action = trim}).ok());
    if (save) Save(*controller);
    for (int step = 0; step < 5; ++step) {
      state[0] = 0.6 * state[0] + 0.5 * controller->answer().action[0];
      EXPECT_TRUE(controller->Step({.state = state}).ok());
    }
    return Save(*controller);
  };
  EXPECT_TRUE(run(true) == run(false));
}

TEST_P(EverySession, AnswersAnyReadingFinitelyAndWithinItsLimits) {
  loop_.Run(std::min(steps_, 50));
  const Config& config = loop_.controller->config();
  std::mt19937_64 random(5);
  std::uniform_real_distribution<double> share(-1, 1);
  std::vector<double> state(config.states.size());
  for (int step = 0; step < std::min(steps_, 200); ++step) {
    const double reach = std::array{3.0, 30.0, 308.0}[step / 20 % 3];
    for (double& value : state) value = share(random) * std::pow(10, reach * share(random));
    const std::vector<double> last = loop_.answer().action;
    const Answer& answer = loop_.Ask({.state = state});
    for (const auto* values :
         {&answer.action, &answer.action_stddev, &answer.predicted_state, &answer.predicted_lower,
          &answer.predicted_upper, &answer.costate, &answer.noise_stddev, &answer.model_stddev,
          &answer.model_covariance}) {
      ASSERT_THAT(*values, Each(Truly([](double value) { return std::isfinite(value); })));
    }
    for (std::size_t j = 0; j < last.size(); ++j) {
      ASSERT_GE(answer.action[j], config.actions[j].min.value_or(-HUGE_VAL));
      ASSERT_LE(answer.action[j], config.actions[j].max.value_or(HUGE_VAL));
      ASSERT_LE(std::abs(answer.action[j] - last[j]),
                config.actions[j].max_rate.value_or(HUGE_VAL));
    }
  }
}

}  // namespace
}  // namespace wary
