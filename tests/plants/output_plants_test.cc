// Plants with hidden states, their sensors, and the baselines and oracle that judge control of
// them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <string>
#include <tuple>

#include "client/plants/catalogue.h"
#include "client/plants/library_session.h"
#include "client/plants/process_loops.h"
#include "client/plants/rollout.h"
#include "client/plants/transfer.h"
#include "tests/benchmarks/rigs.h"

namespace wary::bench {
namespace {

using ::testing::ElementsAre;
using Kind = Sensor::Fault::Kind;

Scores BaselineScores(const Rig& rig) { return rig.score(PlayBaseline(rig.plant, 1)); }

TEST(OutputPlantsTest, ASampledChannelHasTheStepResponseOfItsTransferFunction) {
  // 3 e^(−0.5 s) (1 − s) / (s + 1)², whose step response is 3 (1 − (1 + 2t) e^(−t)).
  Plant plant;
  plant.config.states.resize(1);
  plant.config.actions.resize(1);
  plants::SetChannels(plant, {{plants::SampledChannel({-3, 3}, plants::Lags({1, 1}), 0.5, 0.1)}});
  for (Simulation run(plant, 1); run.steps() < 60; run.Step(std::vector{1.0})) {
    const double t = std::max(0.0, 0.1 * static_cast<double>(run.steps()) - 0.5);
    ASSERT_NEAR(run.output()(0), 3 * (1 - (1 + 2 * t) * std::exp(-t)), 1e-12) << run.steps();
  }
}

TEST(OutputPlantsTest, TheTransmissionFollowsItsDifferenceEquation) {
  const Plant plant = MakePlant("transmission-loaded").value();
  Simulation run(plant, 1);
  std::vector<double> y(4);
  std::vector<double> u(4);
  for (std::size_t t = 4; t < 100; ++t) {
    y.push_back(2.09679 * y[t - 1] - 2.31962 * y[t - 2] + 1.93353 * y[t - 3] - 0.87129 * y[t - 4] +
                0.06408 * u[t - 3] + 0.10407 * u[t - 4]);
    ASSERT_NEAR(run.output()(0), y[t], 1e-9);
    run.Step(std::vector{u.emplace_back(std::sin(t * t))});
  }
}

TEST(OutputPlantsTest, ReadingsHaveTheSensorsNoiseAndResolution) {
  const Plant plant = MakePlant("loop-balanced-10").value();
  Simulation run(plant, 1);
  double squares = 0;
  for (; run.steps() < 10'000; run.Step(std::vector{std::sin(run.steps())})) {
    ASSERT_NEAR(std::remainder(run.Observe().state[0], 0.01), 0, 1e-12);
    squares += (run.reading() - run.output()).squaredNorm();
  }
  EXPECT_NEAR(squares / 10'000 / 1e-4, 1 + 1.0 / 12, 0.05);
}

TEST(OutputPlantsTest, AFaultSpoilsOnlyItsOwnReadingsAndSteps) {
  const Plant sound = MakePlant("column").value();
  Plant faulty = sound;
  faulty.sensor.faults = {{.kind = Kind::kMissing, .reading = 1, .first_step = 2, .steps = 1},
                          {.kind = Kind::kStuck, .reading = 0, .first_step = 4, .steps = 2},
                          {.kind = Kind::kZero, .first_step = 7}};
  Simulation truth(sound, 1);
  Simulation run(faulty, 1);
  Vector held;
  for (int step = 0; step < 9; ++step) {
    Vector expected = truth.reading();
    if (step == 3) held = expected;
    if (step == 4 || step == 5) expected(0) = held(0);
    if (step >= 7) expected.setZero();
    if (step == 2) {
      EXPECT_THAT(run.Observe().missing, ElementsAre(1));
      EXPECT_TRUE(std::isnan(run.reading()(1)));
    } else {
      EXPECT_TRUE(run.Observe().missing.empty());
      EXPECT_EQ(run.reading(), expected) << step;
    }
    for (Simulation* each : {&truth, &run}) each->Step(std::vector{0.1, 0.0});
  }
}

// The figures come from a separate simulation of each rig in NumPy, on other noise.
TEST(OutputPlantsTest, EachBaselineHasItsKnownFigures) {
  for (const auto& [rig, figure, value] : {std::tuple{"heater-board", "error", 0.715},
                                           {"heater-board", "travel", 0.994},
                                           {"hotend", "worst error once hot", 2.87},
                                           {"kiln", "drop", 98.0},
                                           {"quiet-then-step", "error", 1.395},
                                           {"servo", "error", 0.146},
                                           {"column", "error", 0.0976},
                                           {"reactor-handover", "error", 0.086},
                                           {"loop-lag-dominant-40", "cost / LQG's", 1.100},
                                           {"loop-delay-dominant-40", "cost / LQG's", 1.723},
                                           {"loop-inverse-response-40", "cost / LQG's", 1.885},
                                           {"loop-integrator-40", "cost / LQG's", 1.805},
                                           {"loop-oscillatory-40", "cost / LQG's", 5.147},
                                           {"loop-two-lags-40", "travel at rest", 0.055},
                                           {"loop-four-lags-40", "peak", 1.358},
                                           {"loop-balanced-40", "error", 130.5 / 800}}) {
    EXPECT_NEAR(BaselineScores(NamedRig(rig)).at(figure) / value, 1, 0.1) << rig << ", " << figure;
  }
}

TEST(OutputPlantsTest, DrawnLoopsActBothWaysAndYieldToTheirPiAndToLqg) {
  std::set<bool> directions;
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    const plants::ProcessLoop loop = plants::DrawLoop(seed);
    directions.insert(loop.pi.gain > 0);
    const Scores pi = BaselineScores(LoopRig(loop));
    EXPECT_LT(pi.at("peak"), 2) << loop.name;
    EXPECT_GT(pi.at("cost / LQG's"), 1) << loop.name;
    EXPECT_LT(pi.at("cost / LQG's"), 4) << loop.name;
    EXPECT_LE(loop.channel.dead_steps, 150) << loop.name;
  }
  EXPECT_EQ(directions.size(), 2);
}

TEST(OutputPlantsTest, TheBaselinesHoldTheHardPlants) {
  for (const char* name : {"transmission-unloaded", "transmission-loaded", "rohrs"}) {
    EXPECT_LT(BaselineScores(NamedRig(name)).at("peak"), 2.5) << name;
  }
  for (const char* name : {"fractionator", "fractionator-2x3", "fractionator-3x2"}) {
    EXPECT_LT(BaselineScores(NamedRig(name)).at("error"), 0.1) << name;
  }
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    EXPECT_LT(BaselineScores(NamedRig("random-reactor", seed)).at("worst error"), 3) << seed;
  }
}

TEST(OutputPlantsTest, TheReactorRunsAwayWithoutFeedbackButOnlyAfterTheHandover) {
  const Plant plant = MakePlant("reactor-handover").value();
  const Recording run = Play(plant, 1, [](const Simulation&) { return Vector{{300}}; });
  EXPECT_LT(run.error.leftCols(1500).abs().maxCoeff(), 3);
  EXPECT_GT(run.error.rightCols(1500).abs().maxCoeff(), 20);
}

TEST(OutputPlantsTest, TheLateCartFeelsACommandOneStepLater) {
  const Plant plant = MakePlant("late-cart").value();
  Simulation pushed(plant, 1);
  Simulation idle(plant, 1);
  for (const bool felt : {false, true}) {
    pushed.Step(std::vector{1.0});
    idle.Step(std::vector{0.0});
    EXPECT_EQ(pushed.state() != idle.state(), felt);
  }
}

TEST(OutputPlantsTest, ALibrarySessionsCloneAnswersAsItWould) {
  const Plant plant = MakePlant("loop-balanced-10").value();
  plants::LibrarySession session(Controller::Create(plant.config).value());
  ASSERT_TRUE(Play(plant, 1, session).ok());
  const auto clone = session.Clone().value();
  EXPECT_EQ(Flatten(Play(plant, 2, *clone)->action.matrix()),
            Flatten(Play(plant, 2, session)->action.matrix()));
}

TEST(OutputPlantsTest, ASessionWithMemoryPlaysEpisodesThroughAFrozenClone) {
  const Plant plant = MakePlant("loop-balanced-10").value();
  plants::LibrarySession session(Controller::Create(plant.config).value());
  for (const int seed : {1, 2}) ASSERT_TRUE(Play(plant, seed, session).ok());
  const Report before = session.MakeReport().value();
  ASSERT_EQ(before.model_kind, ModelKind::kMemory);

  // The first 100 steps have a setpoint change and a load, which only an estimator removes.
  const Episode episode = RollOut(plant, session, TestStarts(plant, 1), 100).value()[0];
  EXPECT_NEAR(plant.sensor.output(episode.states.back())(0), 1, 0.05);
  EXPECT_EQ(session.MakeReport()->steps, before.steps);
  EXPECT_EQ(session.controller().config().mode, Mode::kControl);
}

}  // namespace
}  // namespace wary::bench
