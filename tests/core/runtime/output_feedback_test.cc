// Control from noisy outputs, against LQG on the true model and against a tuned PID on the same
// noise. The bounds are those of `wary-bench outputs`, which runs more plants and seeds.

#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "client/plants/library_session.h"
#include "gtest/gtest.h"
#include "tests/benchmarks/rigs.h"
#include "tests/support/lag_plant.h"

namespace wary {
namespace {

struct Judged {
  bench::Scores scores;
  bench::Recording run;
  Report report;
};

Judged RunRig(const char* name, std::uint64_t seed) {
  const bench::Rig rig = bench::NamedRig(name, seed);
  Config config = rig.plant.config;
  config.seed = seed;
  plants::LibrarySession session(Controller::Create(config).value());
  const bench::Recording run = bench::Play(rig.plant, seed, session).value();
  return {bench::Judge(rig, seed, run), run, session.controller().MakeReport()};
}

TEST(ProcessLoops, CostLittleMoreThanLqgWithHalfThePisError) {
  double cost = 1;
  double error = 1;
  double count = 0;
  for (const int rate : plants::kLoopRates) {
    for (const plants::ProcessLoop& loop : plants::TextbookLoops(rate)) {
      SCOPED_TRACE(loop.name);
      const bench::Scores scores = bench::JudgeInProcess(bench::LoopRig(loop), 1);
      EXPECT_LE(scores.at("cost / LQG's"), 1.3);
      EXPECT_LE(scores.at("error / PID's"), 1.15);
      EXPECT_LE(scores.at("peak"), 2.5);
      cost *= scores.at("cost / LQG's");
      error *= scores.at("error / PID's");
      ++count;
    }
  }
  EXPECT_LE(std::pow(cost, 1 / count), 1.06);
  EXPECT_LE(std::pow(error, 1 / count), 0.55);
}

TEST(ProcessLoops, StayStableWithResonancesAndUnmodelledPoles) {
  for (const char* name : {"transmission-loaded", "rohrs"})
    EXPECT_LE(RunRig(name, 1).scores.at("peak"), 2.5) << name;
}

class FromOutputs : public testing::TestWithParam<std::uint64_t> {};
INSTANTIATE_TEST_SUITE_P(, FromOutputs, testing::Values(1, 2), testing::PrintToStringParamName());

TEST_P(FromOutputs, AHotendHeatsUpWithoutOvershootAndRidesOutItsFan) {
  const bench::Scores scores = RunRig("hotend", GetParam()).scores;
  EXPECT_LE(scores.at("overshoot"), 1.5);
  EXPECT_LE(scores.at("worst error once hot / PID's"), 0.6);
  EXPECT_LE(scores.at("alarms"), 0.03);
}

TEST_P(FromOutputs, AKilnsDoorIsALoadAndNotAChangedPlant) {
  const auto [scores, run, report] = RunRig("kiln", GetParam());
  EXPECT_EQ(report.plant_changes, 0);
  EXPECT_LE(scores.at("drop / PID's"), 1.03);
  EXPECT_LE(scores.at("steps to recover / PID's"), 1.15);
}

TEST_P(FromOutputs, ALongRestDoesNotSpoilTheNextSetpointChange) {
  const bench::Scores scores = RunRig("quiet-then-step", GetParam()).scores;
  EXPECT_LE(scores.at("overshoot"), 1.5);
  EXPECT_LE(scores.at("error / PID's"), 0.8);
  EXPECT_LE(scores.at("worst error at rest"), 8);
}

TEST_P(FromOutputs, AnUnstableReactorIsNominalByItsHandoverAndDoesNotTrip) {
  const auto [scores, run, report] = RunRig("reactor-handover", GetParam());
  EXPECT_EQ(run.nominal(PlantNamed("reactor-handover").handover->step - 1), 1);
  EXPECT_LE(scores.at("overshoot"), 2.5);
  EXPECT_LE(scores.at("error / PID's"), 2);
  EXPECT_GT(report.stability_margin, 0);
}

TEST_P(FromOutputs, ACoupledColumnHasUnderHalfItsPisError) {
  const bench::Scores scores = RunRig("column", GetParam()).scores;
  EXPECT_LE(scores.at("error / PID's"), 0.4);
  EXPECT_LE(scores.at("first error / PID's"), 1.5);
}

TEST_P(FromOutputs, ACartThatActsLateDoesNotRunAway) {
  Loop loop(PlantNamed("late-cart"), GetParam());
  EXPECT_LE(RunStretch(loop, 600).error.abs().maxCoeff(), 50);
}

// These starts leave the model without memory in charge: after a false change of plant, after a
// long step test, and with no proof of the force's effect.
TEST(ACartThatActsLate, IsNotLostByTheModelWithoutMemory) {
  for (const std::uint64_t seed : {78, 160, 200, 14150}) {
    Loop loop(PlantNamed("late-cart"), seed);
    EXPECT_LE(RunStretch(loop, 400).error.abs().maxCoeff(), 50) << seed;
  }
}

TEST_P(FromOutputs, AFullyMeasuredPlantKeepsNoMemory) {
  for (const char* name : {"random-4x2", "noisy-actuator", "laplacian"}) {
    Loop loop(PlantNamed(name, GetParam()), GetParam());
    loop.Run(1000);
    const Report report = loop.controller->MakeReport();
    EXPECT_EQ(report.model_kind, ModelKind::kAffine) << name;
    EXPECT_EQ(report.memory.filter.size, 0) << name;
  }
}

TEST_P(FromOutputs, AReversedValveIsAChangedPlantAndIsLearnedAgain) {
  Plant plant = LagPlant();
  // The load carries the step at which the valve starts to act the other way about its rest.
  plant.load = [](std::int64_t step) { return Vector{{step < 1000 ? 1.0 : -1.0}}; };
  plant.mean = [mean = plant.mean](const Vector& state, const Vector& input) {
    return mean(state, Vector{{50 + input(1) * (input(0) - 50)}});
  };
  Loop loop(plant, GetParam());
  loop.Run(1000);
  ASSERT_EQ(loop.controller->MakeReport().plant_changes, 0);
  const Stretch after = RunStretch(loop, 1000);
  EXPECT_GT(after.Share(Condition::kPlantChanged), 0);
  EXPECT_LT(after.error.tail(200).abs().maxCoeff(), 1);
  EXPECT_LT(loop.controller->MakeReport().responses[0].gain.value_or(0), 0);
}

TEST_P(FromOutputs, AFrozenSessionRemovesAnOffsetAndKeepsItsModel) {
  Plant plant = LagPlant();
  plant.load = [](std::int64_t step) { return Vector{{step < 1050 ? 0.0 : -3.0}}; };
  Loop loop(plant, GetParam());
  loop.Run(1000);
  ASSERT_TRUE(loop.controller->Update({.mode = Mode::kFrozen}).ok());
  loop.Run(1);
  const Report before = loop.controller->MakeReport();
  ASSERT_EQ(before.model_kind, ModelKind::kMemory);
  const Stretch frozen = RunStretch(loop, 400);
  EXPECT_LT(frozen.error.minCoeff(), -1);
  EXPECT_NEAR(frozen.error.tail(100).mean(), 0, 0.05);
  EXPECT_NEAR(frozen.action.tail(100).mean(), 55, 0.1);
  const Report after = loop.controller->MakeReport();
  EXPECT_EQ(after.memory.effect, before.memory.effect);
  EXPECT_EQ(after.gain, before.gain);
}

// With next to no noise, whatever still moves the valve is a probe.
TEST_P(FromOutputs, AFrozenSessionDoesNotProbe) {
  Loop loop(LagPlant(), GetParam());
  loop.Run(kLagRestsAt);
  ASSERT_EQ(loop.controller->MakeReport().model_kind, ModelKind::kMemory);
  ASSERT_TRUE(loop.controller->Update({.mode = Mode::kFrozen}).ok());
  loop.plant.sensor.noise_stddev = 1e-6;
  const Stretch frozen = RunStretch(loop, 400);
  EXPECT_EQ(frozen.stuck_steps, 0);
  EXPECT_LT((frozen.action.tail(100) - 52).abs().maxCoeff(), 1e-3);
}

TEST_P(FromOutputs, APriceOnMovesQuietensTheValve) {
  const auto travel = [](std::optional<double> move_weight) {
    Plant plant = LagPlant();
    plant.config.actions[0].move_weight = move_weight;
    Loop loop(plant, GetParam());
    loop.Run(kLagRestsAt + 200);
    const Stretch rest = RunStretch(loop, 200);
    EXPECT_LT(rest.error.abs().maxCoeff(), 0.5);
    return (rest.action.tail(199) - rest.action.head(199)).abs().sum();
  };
  EXPECT_LT(travel(25), travel(std::nullopt) / 2);
}

TEST_P(FromOutputs, ADeclaredDelayAndARateLimitAreHonoured) {
  Plant plant = LagPlant();
  plant.config.delay_steps = 5;
  plant.config.actions[0].max_rate = 0.5;
  Loop loop(plant, GetParam());
  const Stretch run = RunStretch(loop, 1200);
  EXPECT_LE((run.action.tail(1199) - run.action.head(1199)).abs().maxCoeff(), 0.5 + 1e-12);
  EXPECT_LT(run.error.tail(300).abs().maxCoeff(), 0.5);
  EXPECT_NEAR(loop.controller->MakeReport().responses[0].dead_steps, kLagDeadSteps + 5, 2);
}

TEST_P(FromOutputs, AnActionAtItsLimitIsNeverNominal) {
  Loop loop(LagPlant(), GetParam());
  loop.Run(1000);
  ASSERT_TRUE(loop.controller->Update({.signals = {{.name = "valve", .max = 52.3}}}).ok());
  loop.plant.setpoint = [](std::int64_t) { return Vector{{65}}; };
  loop.Run(1);
  EXPECT_EQ(RunStretch(loop, 30).Share(Condition::kSaturated), 1);
}

TEST_P(FromOutputs, ASetpointOutOfReachSaturatesAndWindsNothingUp) {
  Plant plant = LagPlant();
  plant.config.actions[0].max = 60;
  plant.setpoint = [usual = plant.setpoint](std::int64_t step) {
    return step >= 1000 && step < 1500 ? Vector{{70}} : usual(step);
  };
  Loop loop(plant, GetParam());
  loop.Run(1100);
  const Stretch held = RunStretch(loop, 400);
  EXPECT_EQ(held.Share(Condition::kNominal), 0);
  EXPECT_GT(held.Share(Condition::kSaturated), 0.5);
  EXPECT_GT(held.action.mean(), 59.5);
  EXPECT_LT(RunStretch(loop, 200).error.tail(140).abs().maxCoeff(), 1);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 0);
}

// Its rate limit keeps the first probes small, so it often gets a step test.
TEST(AStillAndFullyMeasuredPlant, DoesNotKeepAMemory) {
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const auto controller =
        Controller::Create(
            {.states = {{}, {}}, .actions = {{.min = -2, .max = 2, .max_rate = 0.5}}, .seed = seed})
            .value();
    std::mt19937_64 random(seed);
    std::vector<double> state = {1, 1};
    for (int step = 0; step < 300; ++step) {
      ASSERT_TRUE(controller->Step({.state = state}).ok());
      for (double& value : state) {
        value = 0.7 * value + 0.4 * controller->answer().action[0] +
                std::normal_distribution(0.0, 0.1)(random);
      }
    }
    EXPECT_EQ(controller->MakeReport().model_kind, ModelKind::kAffine) << "seed " << seed;
  }
}

// The drift that follows can pass for the answer to the first probes, with either sign.
TEST(APlantThatRestedAtAnUntoldTrim, ComesUnderControl) {
  for (const double gain : {-kLagGain, kLagGain}) {
    for (const double trim : {15, 30, 70, 85}) {
      for (std::uint64_t seed = 1; seed <= 3; ++seed) {
        Plant plant = LagPlant(gain);
        plant.config.actions[0].scale = 5;
        plant.load = [trim](std::int64_t) { return Vector{{50 - trim}}; };
        plant.initial_action = Vector{{trim}};
        plant.baseline.clear();
        Loop loop(plant, seed);
        double error = 0;
        for (int step = 0; step < 1500; ++step) {
          Observation observation = loop.simulation.Observe();
          observation.applied_action = {};
          loop.simulation.Step(loop.Ask(observation).action);
          if (step >= 1400) error = std::max(error, std::abs(loop.simulation.output()(0) - 53));
        }
        EXPECT_LT(error, 1) << "gain " << gain << ", trim " << trim << ", seed " << seed;
      }
    }
  }
}

TEST_P(FromOutputs, AnIntegratorWhoseGainTriplesIsHeldAgain) {
  Plant plant = PlantNamed("loop-integrator-40");
  plant.fault = {.step = 1000, .action_factor = 3};
  plant.load = [](std::int64_t) { return Vector::Zero(1); };
  plant.setpoint = [](std::int64_t step) { return Vector{{step / 400 % 2 == 0 ? 1 : 0.3}}; };
  Loop loop(plant, GetParam());
  EXPECT_LT(RunStretch(loop, 2350).error.tail(100).abs().maxCoeff(), 0.1);
}

TEST(ANonSquarePlant, DoesBetterThanItsPis) {
  for (const char* name : {"fractionator-2x3", "fractionator-3x2"})
    EXPECT_LE(RunRig(name, 1).scores.at("error / PID's"), 1) << name;
}

}  // namespace
}  // namespace wary
