// What every session promises of every step, whatever its networks and features.

#include <malloc.h>

#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "client/plants/transfer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/benchmarks/lookahead_rigs.h"
#include "tests/support/disturbed_loop.h"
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

TEST(ARestoredSession, SurvivesAnImpossibleAgeOfClosing) {
  for (const double age : {-2.0, std::nan(""), 1e300}) {
    Loop loop(PlantNamed("loop-balanced-10"));
    loop.Run(200);
    Fields fields = Save(*loop.controller);
    fields.at("learner.memory.closed_at")[0] = age;
    fields.at("learner.memory.suspected_for")[0] = fields.at("learner.memory.stalled")[0] = 1;
    MapArchive archive(fields, true);
    loop.controller->Transfer(archive);
    loop.Run(20);
    EXPECT_LE(std::abs(loop.answer().action[0]), *loop.plant.config.actions[0].max);
  }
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

void ExpectACopyToContinueAlike(Loop& loop, int steps) {
  Fields saved = Save(*loop.controller);
  const auto restored = Controller::Create(loop.controller->config()).value();
  MapArchive archive(saved, true);
  restored->Transfer(archive);
  for (int step = 0; step < steps; ++step) {
    ASSERT_TRUE(restored->Step(loop.simulation.Observe()).ok());
    loop.Run(1);
    ASSERT_EQ(restored->answer().action, loop.answer().action) << "step " << step;
  }
  EXPECT_TRUE(Save(*restored) == Save(*loop.controller));
}

TEST_P(EverySession, ContinuesBitForBitWhenRestored) {
  loop_.Run(steps_);
  ExpectACopyToContinueAlike(loop_, std::min(steps_, 100));
}

TEST(ASessionWhoseRangeWasMoved, ContinuesBitForBitWhenRestored) {
  // With a third reading there is no grid, so its ranges may move.
  Plant half_blind = PlantNamed("blind-cart-pole");
  half_blind.config.states.push_back({.name = "speed", .min = -10, .max = 10, .weight = 0});
  half_blind.sensor.output = [](const Vector& x) { return Vector{{x(0), x(2), x(1)}}; };
  for (const auto& [plant, kind] : {std::pair{PlantNamed("cart-pole-swing-up"), ModelKind::kRbf},
                                    std::pair{half_blind, ModelKind::kRbfMemory}}) {
    SCOPED_TRACE(plant.config.states.size());
    Loop loop(plant);
    loop.Run(300);
    ASSERT_EQ(loop.controller->MakeReport().model_kind, kind);
    ASSERT_TRUE(loop.controller->Update({.signals = {{.name = "position", .max = 0.2}}}).ok());
    loop.Run(1);
    ExpectACopyToContinueAlike(loop, 100);
  }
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

// The observation's spans may be of `wild`, which is drawn anew for each step.
void ExpectSoundAnswers(Controller& controller, const Observation& observation,
                        std::vector<double>& wild, int steps) {
  const Config& config = controller.config();
  std::mt19937_64 random(5);
  std::uniform_real_distribution<double> share(-1, 1);
  for (int step = 0; step < steps; ++step) {
    const double reach = std::array{3.0, 30.0, 308.0}[step / 20 % 3];
    for (double& value : wild) value = share(random) * std::pow(10, reach * share(random));
    const Answer& answer = controller.answer();
    const std::vector<double> last = answer.action;
    ASSERT_EQ(controller.Step(observation), absl::OkStatus());
    for (const auto* values :
         {&answer.action, &answer.action_stddev, &answer.predicted_state, &answer.predicted_lower,
          &answer.predicted_upper, &answer.costate, &answer.noise_stddev, &answer.model_stddev,
          &answer.model_covariance, &answer.limit_risk}) {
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

void ExpectSoundAnswersToWildReadings(const Loop& loop, int steps) {
  std::vector<double> state(loop.plant.config.states.size());
  ExpectSoundAnswers(*loop.controller, {.state = state}, state, steps);
}

TEST_P(EverySession, AnswersAnyReadingFinitelyAndWithinItsLimits) {
  loop_.Run(std::min(steps_, 50));
  ExpectSoundAnswersToWildReadings(loop_, std::min(steps_, 200));
}

struct MemoryCase {
  const char* label;
  const char* plant;
  int steps;
  PolicyKind policy;  // By then.
  bool patchy = false;
  ModelKind model = ModelKind::kMemory;
};

class SessionWithMemory : public testing::TestWithParam<MemoryCase> {
 protected:
  // A patchy plant's sensors are also all away from a little before the case's step to after it.
  static Plant Make() {
    Plant plant = PlantNamed(GetParam().plant);
    if (GetParam().patchy) {
      plant.sensor.faults = {{.chance = 0.2}, {.first_step = GetParam().steps - 2, .steps = 20}};
    }
    return plant;
  }

  void ExpectTheCasesNetworks() const {
    const Report report = loop_.controller->MakeReport();
    EXPECT_EQ(report.model_kind, GetParam().model);
    EXPECT_EQ(report.policy_kind, GetParam().policy);
  }

  Loop loop_{Make()};
  int steps_ = GetParam().steps;
};

const auto kMemoryLabel = [](const auto& tested) { return tested.param.label; };
constexpr MemoryCase kSingleLoop = {"Loop", "loop-balanced-40", 1100, PolicyKind::kRegulator};
constexpr MemoryCase kColumn = {"Column", "column", 700, PolicyKind::kRegulator};

INSTANTIATE_TEST_SUITE_P(
    , SessionWithMemory,
    testing::Values(MemoryCase{"StepTest", "quiet-then-step", 30, PolicyKind::kStepTest},
                    MemoryCase{"PatchyStepTest", "quiet-then-step", 30, PolicyKind::kStepTest,
                               true},
                    kSingleLoop, kColumn,
                    MemoryCase{"Curved", "blind-cart-pole", 170, PolicyKind::kPath, false,
                               ModelKind::kRbfMemory},
                    MemoryCase{"PatchyColumn", "column", 700, PolicyKind::kRegulator, true}),
    kMemoryLabel);

TEST_P(SessionWithMemory, AllocatesNothingInAStepOrInCatchingUp) {
  for (int step = 0; step < steps_ + 100; ++step) {
    if (step == steps_) ExpectTheCasesNetworks();
    const Observation observation = loop_.simulation.Observe();
    allocations = 0;
    const bool ok = loop_.controller->Step(observation).ok();
    if (step % 2 == 0) loop_.controller->CatchUp();
    ASSERT_EQ(allocations, 0) << "step " << step;
    ASSERT_TRUE(ok);
    loop_.simulation.Step(loop_.answer().action);
  }
}

// The first three come to need their memory. The others try it at times, and drop it.
TEST(AllocationOnDemand, ChangesNoAnswer) {
  for (const char* name :
       {"column", "late-cart", "blind-cart-pole", "suspension", "misleading-variance"}) {
    for (std::uint64_t seed = 1; seed <= 4; ++seed) {
      Loop loop(PlantNamed(name), seed);
      const auto lean =
          Controller::Create(loop.controller->config(), Allocation::kOnDemand).value();
      for (int step = 0; step < 200; ++step) {
        ASSERT_TRUE(lean->Step(loop.simulation.Observe()).ok());
        loop.Run(1);
        ASSERT_EQ(lean->answer().action, loop.answer().action) << name << " step " << step;
        ASSERT_EQ(lean->answer().predicted_upper, loop.answer().predicted_upper) << name;
      }
      EXPECT_TRUE(Save(*lean) == Save(*loop.controller)) << name;
    }
  }
}

TEST(AllocationOnDemand, LeavesAFullyMeasuredPlantsSessionSmall) {
  Loop loop(PlantNamed("random-4x2"));
  // It is kept, because the allocator counts small blocks as used for a while after they are freed.
  const std::unique_ptr<Controller> up_front = std::move(loop.controller);
  const std::size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
  loop.controller = Controller::Create(up_front->config(), Allocation::kOnDemand).value();
  loop.Run(2000);
  EXPECT_LT(mallinfo2().uordblks + mallinfo2().hblkhd - before, 250'000);
}

// Chance suggests a past in the first steps of about one in five.
TEST(AllocationOnDemand, GivesTheSpaceBackAfterAFalseHint) {
  Config config;
  config.states.resize(4);
  config.actions.resize(2);
  for (Signal& action : config.actions) {
    action.min = -2;
    action.max = 2;
    action.max_rate = 0.5;
  }
  const auto heap = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  int tried = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const auto controller = Controller::Create(config, Allocation::kOnDemand).value();
    const std::size_t small = heap() + 1'000'000;  // Half of what a model with memory takes.
    std::mt19937_64 random(seed);
    std::normal_distribution<double> noise(0, 0.1);
    std::vector<double> state(4, 1.0);
    for (int step = 1; step <= 200; ++step) {
      Observation observation;
      observation.state = state;
      ASSERT_TRUE(controller->Step(observation).ok());
      for (int i = 0; i < 4; ++i)
        state[i] = 0.7 * state[i] + 0.4 * controller->answer().action[i % 2] + noise(random);
      if (step == 60 && heap() > small) ++tried;
    }
    EXPECT_LE(heap(), small) << "seed " << seed;
  }
  if (heap() > 0) EXPECT_GT(tried, 0);  // A sanitizer's heap does not show.
}

TEST_P(SessionWithMemory, ContinuesBitForBitHoweverOftenItIsRestored) {
  loop_.Run(steps_);
  ExpectTheCasesNetworks();
  std::unique_ptr<Controller> restored;
  for (int step = 0; step < 200; ++step) {
    if (step % 17 == 0) {
      Fields saved = Save(restored ? *restored : *loop_.controller);
      MapArchive archive(saved, true);
      restored = Controller::Create(loop_.controller->config()).value();
      restored->Transfer(archive);
    }
    ASSERT_TRUE(restored->Step(loop_.simulation.Observe()).ok());
    loop_.Run(1);
    ASSERT_EQ(restored->answer().action, loop_.answer().action) << "step " << step;
    ASSERT_EQ(restored->answer().predicted_upper, loop_.answer().predicted_upper) << step;
    ASSERT_EQ(restored->answer().condition, loop_.answer().condition) << "step " << step;
  }
  EXPECT_TRUE(Save(*restored) == Save(*loop_.controller));
}

TEST_P(SessionWithMemory, IsUnchangedByQuestionsAndByCatchingUp) {
  Loop undisturbed(Make());
  const std::vector<double> far(loop_.plant.config.states.size(), 7);
  const std::vector<double> action(loop_.plant.config.actions.size(), 0.5);
  for (int step = 0; step < steps_ + 50; ++step) {
    loop_.Run(1);
    undisturbed.Run(1);
    ASSERT_EQ(loop_.answer().action, undisturbed.answer().action) << "step " << step;
    loop_.controller->CatchUp();
    if (step % 13 != 0) continue;
    ASSERT_TRUE(loop_.controller->Evaluate(far, {}).ok());
    ASSERT_TRUE(loop_.controller->MakeForecast(3, {}).ok());
    ASSERT_TRUE(loop_.controller->MakeForecast(3, action).ok());
    if (step % 5 != 0) continue;
    loop_.controller->MakeReport();
    loop_.controller->MakeRecord();
  }
  EXPECT_TRUE(Save(*undisturbed.controller) == Save(*loop_.controller));
}

TEST_P(SessionWithMemory, AnswersAnyReadingFinitelyAndWithinItsLimits) {
  loop_.Run(steps_);
  ExpectSoundAnswersToWildReadings(loop_, 200);
  const Forecast forecast = loop_.controller->MakeForecast(50, {}).value();
  for (const auto* values :
       {&forecast.action, &forecast.predicted_state, &forecast.predicted_upper})
    EXPECT_TRUE(ToVector(*values).allFinite());
  EXPECT_TRUE(Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).ok());
}

// The session and one that is rebuilt from its record each drive a copy of the plant.
class RebuiltWithMemory : public SessionWithMemory {
 protected:
  void Rebuild() {
    twin_.simulation = loop_.simulation;
    twin_.controller =
        Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).value();
    EXPECT_EQ(twin_.controller->MakeReport().model_kind, ModelKind::kMemory);
  }

  // Takes a step of each, and returns how far apart their actions were, in scales.
  double StepApart() {
    loop_.Run(1);
    twin_.Run(1);
    return (ToVector(loop_.answer().action) - ToVector(twin_.answer().action)).norm() /
           *loop_.plant.config.actions[0].scale;
  }

  Loop twin_{Make()};
};

INSTANTIATE_TEST_SUITE_P(, RebuiltWithMemory, testing::Values(kSingleLoop, kColumn), kMemoryLabel);

TEST_P(RebuiltWithMemory, KeepsControlWithoutABump) {
  loop_.Run(steps_);
  Rebuild();
  for (int step = 0; step < 10; ++step) EXPECT_LT(StepApart(), 0.25) << "step " << step;
  EXPECT_EQ(twin_.answer().condition, loop_.answer().condition);
  EXPECT_LT(twin_.Run(400), 1.05 * loop_.Run(400));
}

TEST_P(RebuiltWithMemory, GivesTheSameActionsWhenFrozen) {
  loop_.Run(steps_);
  ASSERT_TRUE(loop_.controller->Update({.mode = Mode::kFrozen}).ok());
  loop_.Run(5);
  Rebuild();
  for (int step = 0; step < 300; ++step) ASSERT_LT(StepApart(), 1e-6) << "step " << step;
}

TEST(TwelveReadingsAndEightActions, AreControlledFromMemoryWithoutAllocating) {
  Plant plant;
  plant.config.states.assign(12, {.scale = 0.1});
  plant.config.actions.assign(8, {.scale = 1});
  std::vector<std::vector<plants::Channel>> channels(12);
  for (int i = 0; i < 12; ++i) {
    for (int j = 0; j < 8; ++j) {
      const double gain = i % 8 == j ? 1 : 0.1;
      channels[i].push_back(plants::SampledChannel({gain}, plants::Lags({5}), 2 + j % 2, 1));
    }
  }
  plants::SetChannels(plant, channels);
  plant.sensor.noise_stddev = 0.01;
  Loop loop(plant);
  for (int step = 0; step < 600; ++step) {
    const Observation observation = loop.simulation.Observe();
    allocations = 0;
    const bool ok = loop.controller->Step(observation).ok();
    ASSERT_EQ(allocations, 0) << "step " << step;
    ASSERT_TRUE(ok);
    loop.simulation.Step(loop.answer().action);
  }
  const Report report = loop.controller->MakeReport();
  EXPECT_EQ(report.model_kind, ModelKind::kMemory);
  EXPECT_EQ(report.policy_kind, PolicyKind::kRegulator);
  EXPECT_LT(loop.simulation.output().lpNorm<Eigen::Infinity>(), 0.3);
}

TEST(ASessionRebuiltInItsStepTest, GoesOnToControlThePlant) {
  Loop loop(PlantNamed("quiet-then-step"));
  loop.Run(30);
  loop.controller =
      Controller::Rebuild(loop.controller->config(), loop.controller->MakeRecord()).value();
  EXPECT_EQ(loop.controller->MakeReport().policy_kind, PolicyKind::kStepTest);
  loop.Run(1300);
  EXPECT_NEAR(loop.simulation.output()(0), 60, 1);
}

TEST(TheRigsThatLookAhead, AllocateNothingInAStep) {
  for (const auto& rig : {bench::Building(), bench::CappedCart(), bench::Quadrotor()}) {
    const auto controller = Controller::Create(rig.config).value();
    std::size_t in_steps = 0;
    const auto control = [&](const Observation& observation) {
      allocations = 0;
      const bool ok = controller->Step(observation).ok();
      in_steps += allocations;
      EXPECT_TRUE(ok);
      return ToVector(controller->answer().action);
    };
    rig.play(control, 1);
    EXPECT_EQ(in_steps, 0) << rig.config.states[0].name;
  }
}

// Of each kind of model, with a band or a setpoint, and with a delay or none. It has a limit that
// binds, a rate, a price, a disturbance and a preview of each.
class SessionThatLooksAhead : public testing::TestWithParam<std::tuple<ModelKind, bool, int>> {
 protected:
  static constexpr int kSteps = 350;
  static constexpr int kRows = 12;

  static DisturbedLoop Make(Allocation allocation = Allocation::kUpFront) {
    const auto [kind, banded, delay] = GetParam();
    Config config = DisturbedLoop::ConfigFor(kind);
    config.delay_steps = delay;
    config.states[0].limit_max = 0.8;
    if (banded) config.states[0].band_min = 0;
    config.actions[0].max_rate = 1;
    config.actions[0].price = 0.1;
    return {kind, config, allocation};
  }

  // Good until the next call.
  Observation Observe(const DisturbedLoop& loop) {
    for (int k = 0; k < kRows; ++k) {
      const int step = loop.steps + k;
      levels_[k] = step / 50 % 2 == 0 ? -0.5 : 1;
      disturbances_[k] = DisturbedLoop::DisturbanceAt(step);
      prices_[k] = step / 30 % 2 == 0 ? 0.1 : 0.5;
    }
    Observation observation = loop.Observe();
    observation.preview = {
        .setpoint = levels_, .disturbance = disturbances_, .band_min = levels_, .price = prices_};
    return observation;
  }

  // A declared delay is a past, which a memory may come to serve better.
  void ExpectTheCasesModel() const {
    const auto [kind, banded, delay] = GetParam();
    if (delay == 0 || kind == ModelKind::kMemory) EXPECT_EQ(loop_.learned_kind(), kind);
  }

  DisturbedLoop loop_ = Make();
  std::array<double, kRows> levels_{}, disturbances_{}, prices_{};
};

INSTANTIATE_TEST_SUITE_P(, SessionThatLooksAhead,
                         testing::Combine(kEveryModelKind, testing::Bool(), testing::Values(0, 2)),
                         [](const auto& tested) {
                           return LabelOf(std::get<0>(tested.param)) +
                                  (std::get<1>(tested.param) ? "Band" : "Setpoint") +
                                  (std::get<2>(tested.param) > 0 ? "Delay" : "");
                         });

TEST_P(SessionThatLooksAhead, AllocatesNothingAndThenAnswersWildValuesSoundly) {
  while (loop_.steps < kSteps) {
    const Observation observation = Observe(loop_);
    allocations = 0;
    const bool ok = loop_.controller->Step(observation).ok();
    if (loop_.steps % 2 == 0) loop_.controller->CatchUp();
    ASSERT_EQ(allocations, 0) << "step " << loop_.steps;
    ASSERT_TRUE(ok);
    loop_.Apply(loop_.answer().action[0]);
  }
  ExpectTheCasesModel();

  std::vector<double> wild(2 + 3 * kRows);
  const auto rows = [&](int block) { return std::span(wild).subspan(2 + block * kRows, kRows); };
  Observation observation = {
      .state = loop_.Observe().state,
      .disturbance = {&wild[1], 1},
      .preview = {.disturbance = rows(0), .band_min = rows(1), .price = rows(2)}};
  ExpectSoundAnswers(*loop_.controller, observation, wild, 60);
  observation.state = {wild.data(), 1};
  ExpectSoundAnswers(*loop_.controller, observation, wild, 60);
  const Forecast forecast = loop_.controller->MakeForecast(20, {}, observation.preview).value();
  EXPECT_TRUE(ToVector(forecast.action).allFinite());
  EXPECT_TRUE(ToVector(forecast.predicted_upper).allFinite());
  EXPECT_TRUE(Save(*loop_.controller) == Save(*loop_.controller));
  EXPECT_TRUE(Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).ok());
}

TEST_P(SessionThatLooksAhead, AnswersTheSameWhenRestoredQuestionedOrAllocatedOnDemand) {
  std::unique_ptr<Controller> restored = Make().controller;
  const std::unique_ptr<Controller> questioned = Make().controller;
  const std::unique_ptr<Controller> lean = Make(Allocation::kOnDemand).controller;
  const std::vector<double> far = {3};
  while (loop_.steps < kSteps) {
    const Observation observation = Observe(loop_);
    if (loop_.steps % 37 == 1) {
      Fields saved = Save(*restored);
      MapArchive archive(saved, true);
      restored = Controller::Create(restored->config()).value();
      restored->Transfer(archive);
      ASSERT_TRUE(questioned->Evaluate(far, {}, far).ok());
      ASSERT_TRUE(questioned->MakeForecast(4, {}, observation.preview).ok());
      ASSERT_TRUE(questioned->MakeForecast(4, far, {.disturbance = far}).ok());
      ASSERT_FALSE(questioned->Step({.disturbance = far, .preview = {.price = far}}).ok());
      questioned->MakeReport();
      questioned->MakeRecord();
    }
    ASSERT_TRUE(loop_.controller->Step(observation).ok());
    for (const auto& [label, twin] : {std::pair("restored", restored.get()),
                                      {"questioned", questioned.get()},
                                      {"on demand", lean.get()}}) {
      ASSERT_TRUE(twin->Step(observation).ok());
      ASSERT_EQ(twin->answer().action, loop_.answer().action) << label << ", " << loop_.steps;
      ASSERT_EQ(twin->answer().limit_risk, loop_.answer().limit_risk) << label;
      ASSERT_EQ(twin->answer().condition, loop_.answer().condition) << label;
    }
    loop_.Apply(loop_.answer().action[0]);
  }
  const Fields saved = Save(*loop_.controller);
  EXPECT_TRUE(Save(*restored) == saved);
  EXPECT_TRUE(Save(*questioned) == saved);
  EXPECT_TRUE(Save(*lean) == saved);
}

TEST_P(SessionThatLooksAhead, KeepsItsCourseAndItsLimitWhenRebuilt) {
  constexpr int kLearned = 600;  // Until then, different probes would part the two.
  DisturbedLoop twin = Make();
  while (twin.steps < kLearned) {
    loop_.Step(Observe(loop_));
    twin.Apply(loop_.answer().action[0]);
  }
  twin.controller =
      Controller::Rebuild(loop_.controller->config(), loop_.controller->MakeRecord()).value();
  EXPECT_EQ(twin.learned_kind(), loop_.learned_kind());
  EXPECT_DOUBLE_EQ(twin.controller->MakeReport().disturbance.at(0),
                   DisturbedLoop::DisturbanceAt(kLearned - 1));
  while (twin.steps < kLearned + 100) {
    twin.Step(Observe(twin));
    loop_.Step(Observe(loop_));
    ASSERT_NEAR(twin.output, loop_.output, 0.1) << "step " << twin.steps;
    ASSERT_LT(twin.output, 0.82) << "step " << twin.steps;
  }
}

}  // namespace
}  // namespace wary
