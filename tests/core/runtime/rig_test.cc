// What a real rig needs: safe starts, setpoints, slow and late actuators, faults and bad data.

#include <Eigen/LU>
#include <array>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tests/benchmarks/curved_plants.h"
#include "tests/support/loop.h"

namespace wary {
namespace {

// Each test runs on linear networks, on the same plant with RBF networks that should stand by, and
// on a curved plant, where they must take over.
enum class Setting : std::uint8_t { kLinear, kRanges, kCurved };

class Rig : public testing::TestWithParam<Setting> {
 protected:
  static bool Curved() { return GetParam() == Setting::kCurved; }
  static Approximator Networks() {
    return GetParam() == Setting::kLinear ? Approximator::kLinear : Approximator::kRbf;
  }

  static void ExpectHandoverIfCurved(Controller& controller) {
    if (!Curved()) return;
    const Report report = controller.MakeReport();
    EXPECT_EQ(report.model_kind, ModelKind::kRbf);
    EXPECT_TRUE(report.policy_kind == PolicyKind::kGrid || report.policy_kind == PolicyKind::kPath);
  }

  // The cost of the policy, without probing, over the optimum's.
  static double CostRatio(const Loop& loop) {
    if (!Curved()) return loop.CostRatio();
    const ControlLaw policy = [&](std::vector<Vector> states) {
      for (Vector& state : states)
        state = ToVector(loop.controller->Evaluate(Flatten(state), {})->action);
      return states;
    };
    const std::int64_t steps = loop.simulation.steps();
    return CostPerStep(loop.plant, steps, policy) / CostPerStep(loop.plant, steps);
  }

  static Plant Dress(Plant plant) {
    plant = WithRanges(plant);
    plant.config.approximator = Networks();
    return plant;
  }

  // A lightly damped mass on a spring, with additive noise.
  static Plant Spring() {
    Plant plant = Dress(PlantNamed("reversal"));
    plant.fault.reset();
    return Curved() ? CurvedSpring(plant) : plant;
  }

  static Matrix OptimalGain(const Plant& plant) {
    return SolveRiccati(LinearAfter(plant, 0), CostOf(plant.config)).value().gain;
  }

  static Vector MeanState(Loop& loop, int steps) {
    Vector sum = Vector::Zero(loop.simulation.state().size());
    for (int step = 0; step < steps; ++step) {
      loop.Run(1);
      sum += loop.simulation.state();
    }
    return sum / steps;
  }

  static void Quieten(Plant& plant) {
    plant.noise = [](const Vector&, const Vector&) -> Matrix {
      return 1e-3 * Matrix::Identity(2, 2);
    };
  }

  // The first state is to follow a setpoint, by whatever steady action it takes.
  static Plant Servo() {
    Plant plant = Spring();
    Quieten(plant);
    plant.config.state_cost.clear();
    plant.config.states[0].weight = 1;
    plant.config.states[1].weight = 0;
    plant.config.actions[0].target.reset();
    return plant;
  }
};

std::string SettingName(const testing::TestParamInfo<Setting>& tested) {
  return std::array{"Linear", "Ranges", "Curved"}.at(tested.index);
}

INSTANTIATE_TEST_SUITE_P(, Rig,
                         testing::Values(Setting::kLinear, Setting::kRanges, Setting::kCurved),
                         SettingName);

TEST_P(Rig, AStartingGainDrivesUntilTheLearnerKnowsBetter) {
  Plant plant = Spring();
  // Poor on either spring.
  plant.config.initial_gain = Curved() ? std::vector{-0.2, -0.7} : std::vector{-0.3, -0.6};
  Loop loop(plant);
  EXPECT_NEAR(loop.controller->Evaluate(std::vector{1.0, 1.0}, {})->action[0], -0.9, 1e-12);
  EXPECT_GT(CostRatio(loop), 1.3);
  loop.Run(500);
  EXPECT_LT(CostRatio(loop), 1.05);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, AStartingModelIsUsedAtOnceAndOutgrownIfWrong) {
  Plant plant = Spring();
  const LinearPlant truth = LinearAfter(plant, 0);
  plant.config.initial_state_matrix = Flatten(truth.a);
  plant.config.initial_action_matrix = Flatten(truth.b);
  EXPECT_LT(Loop(plant).CostRatio(), 1.1);  // On the plant that was guessed.
  plant.config.initial_action_matrix = Flatten(-truth.b);
  Loop misled(plant);
  misled.Run(500);
  EXPECT_LT(CostRatio(misled), 1.1);
  ExpectHandoverIfCurved(*misled.controller);
}

TEST_P(Rig, LearnsByWatchingAndTakesOverWithoutABump) {
  Plant plant = Spring();
  plant.config.mode = Mode::kWatch;
  Loop loop(plant);
  std::mt19937_64 random(3);
  std::vector<double> applied = {0};
  const auto ask = [&] {
    Observation observation = loop.simulation.Observe();
    observation.applied_action = applied;
    return loop.Ask(observation).action[0];
  };
  for (int step = 0; step < 600; ++step) {
    ask();
    applied[0] = -0.3 * loop.simulation.state()(1) + 0.2 * std::normal_distribution()(random);
    loop.simulation.Step(applied);
  }
  EXPECT_LT(CostRatio(loop), 1.05);
  EXPECT_EQ(loop.controller->Step(loop.simulation.Observe()).code(),
            absl::StatusCode::kInvalidArgument);

  ASSERT_TRUE(loop.controller->Update({.mode = Mode::kControl}).ok());
  EXPECT_NEAR(ask(), applied[0], 1e-9);
  loop.simulation.Step(loop.answer().action);
  const double optimum = Curved()
                             ? CostPerStep(plant, 0)
                             : ScoreOptimalGain(LinearAfter(plant, 0), CostOf(plant.config))->cost;
  EXPECT_LT(loop.Run(300), 1.6 * optimum);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, FrozenNeitherProbesNorLearns) {
  Loop loop(Spring());
  loop.Run(300);
  ASSERT_TRUE(loop.controller->Update({.mode = Mode::kFrozen}).ok());
  const Matrix gain = loop.Gain();
  for (int step = 0; step < 100; ++step) {
    const Answer expected = loop.controller->Evaluate(Flatten(loop.simulation.state()), {}).value();
    loop.Run(1);
    ASSERT_EQ(loop.answer().action, expected.action);
  }
  EXPECT_EQ(loop.Gain(), gain);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, TheFallbackGainDrivesOutsideTheRange) {
  Plant plant = Spring();
  plant.config.fallback_gain = {-0.5, -0.25};
  Loop loop(plant);
  const auto ask = [&](double position) {
    return loop.Ask({.state = std::vector{position, 0.0}, .episode_start = true});
  };
  EXPECT_FALSE(ask(2.9).fallback);
  const Answer outside = ask(4);
  EXPECT_TRUE(outside.fallback);
  EXPECT_EQ(outside.condition, Condition::kOutOfRegion);
  EXPECT_NEAR(outside.action[0], -2, 1e-12);
  EXPECT_TRUE(ask(2.9).fallback);
  EXPECT_FALSE(ask(2).fallback);
  loop.simulation.Reset(Vector::Zero(2));
  loop.Run(300);
  EXPECT_TRUE(ask(4).fallback);
  EXPECT_NEAR(loop.answer().action[0], -2, 0.1);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, HoldsASetpointUnderAnUnknownTrimAndALaterLoad) {
  Plant plant = Servo();
  double load = 0.03;
  plant.mean = [&load, mean = plant.mean](const Vector& x, const Vector& u) -> Vector {
    return mean(x, u) + Vector{{0, load}};
  };
  plant.setpoint = [](std::int64_t step) { return Vector{{step < 200 ? 0.0 : 1.0, 0}}; };
  Loop loop(plant);
  loop.Run(400);
  EXPECT_NEAR(MeanState(loop, 200)(0), 1, 1e-3);
  // No handover is asserted: on this quiet plant the RBF networks do not always answer.
  load = -0.05;
  loop.Run(200);
  EXPECT_NEAR(MeanState(loop, 200)(0), 1, 1e-3);
}

TEST_P(Rig, DoesNotWindUpAtALimit) {
  Plant plant = Servo();
  plant.config.actions[0].min = -0.3;
  plant.config.actions[0].max = 0.3;
  plant.setpoint = [](std::int64_t step) {
    return Vector{{step < 200 || step >= 800 ? 0.0 : 2.5, 0}};
  };
  Loop loop(plant);
  loop.Run(699);
  int saturated = 0;
  for (int step = 0; step < 100; ++step) {
    loop.Run(1);
    saturated += loop.answer().condition == Condition::kSaturated ? 1 : 0;
  }
  EXPECT_GE(saturated, 90);  // It may let go for a moment, to damp a swing.
  EXPECT_EQ(loop.answer().condition, Condition::kSaturated);
  loop.Run(30);
  EXPECT_NEAR(loop.simulation.state()(0), 0, 0.03);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, FollowsNewCostsAndLimitsAtOnce) {
  Plant plant = Spring();
  Loop loop(plant);
  loop.Run(500);
  loop.plant.config.actions[0].weight = 5;
  EXPECT_GT(CostRatio(loop), 1.5);
  const std::string name = loop.controller->config().actions[0].name;
  ASSERT_TRUE(loop.controller->Update({.signals = {{.name = name, .weight = 5}}}).ok());
  EXPECT_LT(CostRatio(loop), 1.1);
  ASSERT_TRUE(loop.controller->Update({.signals = {{.name = name, .max = 0.01}}}).ok());
  EXPECT_LE(loop.Ask({.state = std::vector{-2.0, -2.0}}).action[0], 0.01);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, BridgesADelayAsWellAsTheOptimalPredictor) {
  Plant plant = Spring();
  plant.config.delay_steps = 3;
  const LinearPlant truth = LinearAfter(plant, 0);
  const QuadraticCost cost = CostOf(plant.config);
  Matrix unanswered = truth.additive_covariance;
  double optimum = 0;
  for (int step = 0; step < 3; ++step) {
    optimum += (cost.state * unanswered).trace();
    unanswered = truth.a * unanswered * truth.a.transpose();
  }
  optimum += (SolveRiccati(truth, cost)->cost_to_go * unanswered).trace();
  Loop loop(plant);
  loop.Run(500);
  EXPECT_LT(loop.Run(1500), 1.35 * optimum);
  ExpectHandoverIfCurved(*loop.controller);
}

// Clipped at max_rate, the optimal gain would swing this plant ever wider.
TEST_P(Rig, ASlowActuatorDoesNotMakeADoubleIntegratorOscillate) {
  Plant plant = FromLinear(
      {Matrix{{1, 0.1}, {0, 1}}, Vector{{0.005, 0.1}}, {}, 1e-4 * Matrix::Identity(2, 2)},
      {Vector{{1, 0}}.asDiagonal(), Matrix{{0.01}}}, 1);
  plant.ranges = {{-20, 20}, {-20, 20}};
  plant.config.actions[0].max_rate = 0.3;
  if (Curved()) plant.config.actions[0].target.reset();  // It takes a force to hold.
  plant.setpoint = [](std::int64_t step) { return Vector{{step < 300 ? 0.0 : 5.0, 0}}; };
  Loop loop(Dress(Curved() ? Bent(plant, [](double x) { return -0.04 * std::sin(x); }) : plant));
  loop.Run(500);
  EXPECT_LT(loop.Run(100), 0.02);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, RecoversFromAReversedActuatorAndSaysSo) {
  Plant plant = Spring();
  plant.fault = {.step = 500, .action_factor = -1};
  Loop loop(plant);
  loop.Run(500);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 0);
  ExpectHandoverIfCurved(*loop.controller);
  bool said = false;
  for (int step = 0; step < 150; ++step) {
    loop.Run(1);
    said = said || loop.answer().condition == Condition::kPlantChanged;
  }
  EXPECT_TRUE(said);
  EXPECT_LT(CostRatio(loop), 1.25);
}

TEST_P(Rig, TracksAnActuatorThatFadesSlowly) {
  Plant plant = Spring();
  double strength = 1;
  plant.mean = [&strength, mean = plant.mean](const Vector& x, const Vector& u) {
    return mean(x, strength * u);
  };
  Loop loop(plant);
  for (int step = 0; step < 3000; ++step) {
    strength = 1 - 0.7 * step / 3000;
    loop.Run(1);
  }
  EXPECT_NEAR(loop.controller->MakeReport().model.action_matrix[1], 0.5 * strength, 0.08);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, SpikesTeachNothingAndSoonMoveNothing) {
  Loop loop(Spring());
  loop.Run(200);
  for (int spike = 0; spike < 10; ++spike) {
    std::vector<double> reading = Flatten(loop.simulation.state());
    reading[spike % 2] += 5;
    const Answer& answer = loop.Ask({.state = reading});
    EXPECT_EQ(answer.data_fault, DataFault::kOutlier);
    if (spike > 0) EXPECT_LT(std::abs(answer.action[0]), 1.5);
    loop.simulation.Step(answer.action);
    loop.Run(40);
  }
  EXPECT_LT(CostRatio(loop), 1.05);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 0);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, AStuckSensorIsReportedAndTeachesNothing) {
  Loop loop(Spring());
  loop.Run(500);
  const double before = CostRatio(loop);
  const double stuck = loop.simulation.state()(0);
  for (int step = 0; step < 100; ++step) {
    const Answer& answer = loop.Ask({.state = std::vector{stuck, loop.simulation.state()(1)}});
    if (step > 2) ASSERT_EQ(answer.data_fault, DataFault::kStuckSensor);
    loop.simulation.Step(answer.action);
  }
  loop.Run(5);
  EXPECT_EQ(loop.answer().data_fault, DataFault::kNone);
  EXPECT_LT(CostRatio(loop), 1.03 * before);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, AStateThatNeverVariesDoesNoHarm) {
  for (const double value : {0.0, 0.7}) {
    Plant plant = PlantNamed("reversal");
    plant.config.states.push_back({.scale = 0.1, .weight = 1});
    plant.ranges.emplace_back(-3, 3);
    const auto controller = Controller::Create(Dress(plant).config).value();
    Loop loop(Spring());
    for (int step = 0; step < 400; ++step) {
      const Vector& x = loop.simulation.state();
      ASSERT_TRUE(controller->Step({.state = std::vector{x(0), x(1), value}}).ok());
      loop.simulation.Step(controller->answer().action);
    }
    const Report report = controller->MakeReport();
    EXPECT_EQ(report.condition, Condition::kNominal);
    EXPECT_TRUE(Unflatten(report.gain, 1, 3).leftCols(2).isApprox(OptimalGain(loop.plant), 0.25));
    EXPECT_NEAR(controller->Evaluate(std::vector{0.0, 0.0, value}, {})->action[0], 0, 0.05);
    ExpectHandoverIfCurved(*controller);
  }
}

// Cruise control, which also reports the distance travelled.
TEST_P(Rig, AStateWithoutACostMayWanderForEver) {
  Config config = {.states = {{.min = -10, .max = 10, .target = 2},
                              {.scale = 1, .min = -1e4, .max = 1e4, .weight = 0}},
                   .actions = {{}},
                   .approximator = Networks()};
  config.states[0].scale = 1;
  const auto controller = Controller::Create(config).value();
  std::mt19937_64 random(6);
  std::vector<double> state = {0, 0};
  double error = 0;
  for (int step = 0; step < 1500; ++step) {
    ASSERT_TRUE(controller->Step({.state = state}).ok());
    state[1] += Curved() ? 0.05 * state[0] * state[0] : 0.1 * state[0];
    state[0] = 0.9 * state[0] + 0.5 * controller->answer().action[0] +
               0.05 * std::normal_distribution()(random);
    if (step >= 500) error += (state[0] - 2) / 1000;
  }
  EXPECT_NEAR(error, 0, 0.02);
  ExpectHandoverIfCurved(*controller);
}

TEST_P(Rig, AnActuatorThatDoesNothingIsNotWoundUp) {
  Plant plant = Servo();
  plant.mean = [](const Vector& x, const Vector&) -> Vector { return 0.8 * x.array() + 0.05; };
  if (Curved()) {
    plant = Bent(plant, [](double x) { return -0.5 * (x - 0.25) * (x - 0.25); });
    plant.noise = Spring().noise;
  }
  Loop loop(plant);
  loop.Run(1500);
  EXPECT_LT(std::abs(loop.answer().action[0]), 3);
  EXPECT_NE(loop.answer().condition, Condition::kNominal);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, StartsFromTheActionThatWasBeingApplied) {
  Plant plant = Servo();
  plant.config.actions[0].min = 0;
  plant.config.actions[0].max = 100;
  const Loop loop(plant);
  EXPECT_NEAR(
      loop.Ask({.state = std::vector{0.0, 0.0}, .applied_action = std::vector{5.0}}).action[0], 5,
      0.3);
}

TEST_P(Rig, ASpikeInTheVeryFirstReadingIsForgotten) {
  Loop loop(Spring());
  loop.simulation.Step(loop.Ask({.state = std::vector{5.0, 0.0}}).action);
  loop.Run(1000);
  EXPECT_LT(CostRatio(loop), 1.15);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 0);
  ExpectHandoverIfCurved(*loop.controller);
}

// A young model can explain the step into a spike by an actuator so noisy that it is never used.
TEST(EarlySpike, IsNotTakenForANoisyActuator) {
  for (std::uint64_t seed = 1; seed <= 30; ++seed) {
    Loop loop(PlantNamed("scalar"), seed);
    loop.Run(12);
    loop.simulation.Step(loop.Ask({.state = std::vector{5.0}}).action);
    loop.Run(400);
    EXPECT_LT(loop.CostRatio(), 1.5) << seed;
  }
}

// The ball hits the magnet in the first steps, and no episode starts where it is then tried.
TEST(NoisyStop, DoesNotBendTheModelWhereItHasNoSteps) {
  Loop loop(PlantNamed("levitation"), 1000);
  loop.Run(1000);
  for (const double gap : {0.015, 0.016, 0.017}) {
    const Answer answer = loop.controller->Evaluate(std::vector{gap, 0.05}, {}).value();
    EXPECT_GT(answer.action[0], gap / 0.012) << gap;  // That current only carries its weight.
  }
}

TEST_P(Rig, CopesWithMeasurementNoiseAndACoarseSensor) {
  Loop loop(Spring());
  std::mt19937_64 random(4);
  for (int step = 0; step < 1000; ++step) {
    const Vector& x = loop.simulation.state();
    const std::vector reading = {0.1 * std::round(x(0) / 0.1),
                                 x(1) + 0.03 * std::normal_distribution()(random)};
    loop.simulation.Step(loop.Ask({.state = reading}).action);
  }
  EXPECT_LT(CostRatio(loop), 1.1);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 0);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, AReadingTooLargeToLearnFromIsReportedAndUndone) {
  Loop loop(Spring());
  loop.Run(300);
  EXPECT_EQ(loop.Ask({.state = std::vector{1e300, 0.0}}).data_fault, DataFault::kUpdateUndone);
  loop.Run(50);
  EXPECT_GT(loop.controller->MakeReport().undone_updates, 0);
  EXPECT_LT(CostRatio(loop), 1.1);
  ExpectHandoverIfCurved(*loop.controller);
}

TEST_P(Rig, KelvinBesideMicrometresChangesNothing) {
  const Vector unit{{1e-6, 1e4}};
  const Vector zero{{0, 3e6}};
  Loop loop(Spring());
  Config config = loop.plant.config;
  for (Index i = 0; i < 2; ++i) {
    Signal& state = config.states[i];
    state = {.scale = 0.1 * unit(i),
             .min = zero(i) - 3 * unit(i),
             .max = zero(i) + 3 * unit(i),
             .weight = 1 / (unit(i) * unit(i)),
             .target = zero(i)};
  }
  const auto rescaled = Controller::Create(config).value();
  Simulation twin(loop.plant, 1);
  for (int step = 0; step < 300; ++step) {
    ASSERT_TRUE(rescaled->Step({.state = Flatten(zero + unit.cwiseProduct(twin.state()))}).ok());
    twin.Step(rescaled->answer().action);
  }
  loop.Run(300);
  EXPECT_TRUE((Unflatten(rescaled->MakeReport().gain, 1, 2) * unit.asDiagonal())
                  .isApprox(loop.Gain(), 1e-3));
  ExpectHandoverIfCurved(*loop.controller);
}

TEST(RbfNetworks, TakeALoadForNoChangeOfPlant) {
  Plant plant = CurvedSpring(PlantNamed("reversal"));
  plant.fault.reset();
  plant.config.approximator = Approximator::kRbf;
  double load = 0;
  plant.mean = [&load, mean = plant.mean](const Vector& x, const Vector& u) -> Vector {
    return mean(x, u) + Vector{{0, load}};
  };
  Loop loop(plant);
  loop.Run(500);
  ASSERT_EQ(loop.controller->MakeReport().model_kind, ModelKind::kRbf);
  load = 0.15;  // Ten deviations of the noise.
  loop.Run(100);
  EXPECT_EQ(loop.controller->MakeReport().plant_changes, 0);
  const Vector state = loop.simulation.state();
  const Answer answer = loop.controller->Evaluate(Flatten(state), std::vector{-2 * load}).value();
  EXPECT_NEAR(answer.predicted_state[1], plant.mean(state, Vector{{-2 * load}})(1), load / 10);
}

TEST(RbfNetworks, KeepTheActionsEffectThroughALoadBeforeTheyTakeOver) {
  Plant plant = WithRanges(PlantNamed("reversal"));
  plant.fault.reset();
  double load = 0;
  plant.mean = [&load, mean = plant.mean](const Vector& x, const Vector& u) -> Vector {
    return mean(x, u) + Vector{{0, load}};
  };
  Loop loop(plant);
  loop.Run(500);
  load = 1;
  loop.Run(300);
  EXPECT_NEAR(loop.controller->MakeReport().model.action_matrix[1], 0.5, 0.05);
}

TEST(AStateWithoutACost, ThatSumsACurveDoesNotUpsetTheFirstStepsAndIsStillReported) {
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    const auto controller =
        Controller::Create({.states = {{.scale = 1, .target = 2}, {.scale = 1, .weight = 0}},
                            .actions = {{.scale = 1}},
                            .seed = seed})
            .value();
    std::mt19937_64 random(seed);
    std::vector<double> state = {0, 0};
    for (int step = 0; step < 40; ++step) {
      ASSERT_TRUE(controller->Step({.state = state}).ok());
      state[1] += 0.05 * state[0] * state[0];
      state[0] = 0.9 * state[0] + 0.5 * controller->answer().action[0] +
                 0.05 * std::normal_distribution()(random);
      ASSERT_LT(std::abs(state[0]), 10) << "seed " << seed << ", step " << step;
    }
    EXPECT_NEAR(controller->MakeReport().model.state_matrix[3], 1, 0.5) << "seed " << seed;
  }
}

TEST(Intervals, CoverAndDescribeNoiseOfAnyShape) {
  struct Shape {
    NoiseShape shape;
    double skewness, kurtosis, tolerance;
  };
  for (const Shape& noise :
       {Shape{NoiseShape::kGaussian, 0, 3, 0.4}, Shape{NoiseShape::kUniform, 0, 1.8, 0.2},
        Shape{NoiseShape::kSkewed, 2, 9, 3}, Shape{NoiseShape::kStudentT3, 0, 0, 0}}) {
    Loop loop(PlantNamed("laplacian"), 1, noise.shape);
    CoverageMeter meter(loop.plant.config);
    loop.Run(500);
    for (int step = 0; step < 4000; ++step) {
      loop.Run(1);
      meter.Record(loop.answer(), loop.simulation);
    }
    const Report report = loop.controller->MakeReport();
    EXPECT_NEAR(meter.percent(), 95, 1.2);
    EXPECT_NEAR(report.coverage[0], 0.95, 0.015);
    if (noise.shape == NoiseShape::kStudentT3) {
      EXPECT_GT(report.kurtosis[0], 6);
    } else {
      EXPECT_NEAR(report.skewness[0], noise.skewness, noise.tolerance / 2);
      EXPECT_NEAR(report.kurtosis[0], noise.kurtosis, noise.tolerance);
    }
  }
}

}  // namespace
}  // namespace wary
