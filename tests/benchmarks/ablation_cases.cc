#include "tests/benchmarks/ablation_cases.h"

#include <array>
#include <cmath>

#include "tests/benchmarks/bench.h"
#include "tests/benchmarks/curved_plants.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

// Just under 1, so that differences far below 0.3% of the optimum count for little.
constexpr double kNearlyOptimal = 0.997;

Measure Of(std::string unit, double origin, double cap, const std::function<double(Trial&)>& score,
           NoiseShape shape = NoiseShape::kGaussian) {
  return {std::move(unit), origin, cap,
          [=](Backend& backend, const Plant& plant, std::uint64_t seed) {
            Trial trial(backend, plant, seed, shape);
            const double figure = score(trial);
            return trial.failed() || std::isnan(figure) ? kFailed : figure;
          }};
}

Measure GainAt(int steps, NoiseShape shape = NoiseShape::kGaussian) {
  const auto score = [steps](Trial& trial) {
    trial.RunTo(steps);
    return trial.GainCostRatio();
  };
  return Of(shape == NoiseShape::kGaussian ? "gain" : "gain, heavy tails", kNearlyOptimal, 10,
            score, shape);
}

Measure TestCostAt(int steps) {
  return Of("test cost", 0, 1e9, [steps](Trial& trial) {
    trial.RunTo(steps);
    return MeanCost(trial.Test(TestStarts(trial.plant(), 20), trial.plant().episode_steps));
  });
}

double GainOnBadData(Trial& trial) {
  RunOnBadData(trial, trial.plant().config.seed, 2000);
  return trial.GainCostRatio();
}

// Probing is part of what is paid, so a better gain does not come free.
Measure Paid(const std::string& unit, int from, int to) {
  return Of(unit, 0, 100, [=](Trial& trial) {
    trial.RunTo(from);
    const double before = trial.paid();
    trial.RunTo(to);
    const Plant& plant = trial.plant();
    return (trial.paid() - before) / (to - from) /
           Require(ScoreOptimalGain(LinearAfter(plant, 0), CostOf(plant.config))).cost;
  });
}

double PaidAfterFault(Trial& trial) {
  trial.RunTo(1000);
  const double before = trial.paid();
  trial.RunTo(1200);
  return trial.paid() - before;
}

Measure On(Plant (*change)(const Plant&), Measure measure) {
  measure.unit += ", curved";
  measure.run = [change, run = measure.run](Backend& backend, const Plant& plant,
                                            std::uint64_t seed) {
    return run(backend, change(plant), seed);
  };
  return measure;
}

double RecoverySeconds(Trial& trial) { return 0.02 * Track(trial).recovery_steps(); }

double MeanOffset(Trial& trial) {
  const std::vector<double> offsets = Track(trial).offsets();
  return offsets.empty() ? kFailed : Mean(offsets);
}

double SecondsToSwingUp(Trial& trial) {
  for (int steps = 20; steps <= 300; steps += 20) {
    trial.RunTo(steps);
    if (SwingsUpAndBalances(trial)) return 0.1 * steps;
  }
  return kFailed;
}

}  // namespace

std::string AblationCase::Label() const {
  return plant + (ranges ? " with ranges: " : ": ") + measure.unit;
}

double AblationCase::Run(Backend& backend, std::uint64_t seed) const {
  constexpr std::array kSizes = {"-1x1", "-2x1", "-2x2", "-3x1", "-3x2", "-3x3", "-4x1", "-4x2"};
  const Plant made = Named(plant == "random" ? plant + kSizes[seed % kSizes.size()] : plant, seed);
  return measure.run(backend, ranges ? WithRanges(made) : made, seed);
}

std::vector<AblationCase> AblationCases() {
  const Measure paid = Paid("paid", 0, 500);
  const Measure recovery = Of("recovery, s", -0.2, 40, RecoverySeconds);
  const Measure bad_data = Of("gain on bad data", kNearlyOptimal, 10, GainOnBadData);
  const Measure offset = Of("offset, %", -0.02, 100, MeanOffset);
  const Measure noise =
      Of("noise error, %", 0, 100, [](Trial& trial) { return RunForNoiseError(trial, 2000); });
  return {
      {"linear", "scalar", 24, GainAt(2000)},
      {"linear", "noisy-actuator", 24, GainAt(2000)},
      {"linear", "random", 64, GainAt(2000)},
      {"linear", "suspension", 20, GainAt(5000)},
      {"linear", "laplacian", 40, GainAt(300)},
      {"linear", "misleading-variance", 100, GainAt(500)},
      {"start-up", "laplacian", 100, paid},
      {"start-up", "random-4x2", 150, paid},
      {"start-up", "random", 24, Paid("paid later", 1000, 5000)},
      {"large", "random-8x4", 16, GainAt(2000)},
      {"large", "random-12x6", 10, GainAt(2000)},
      {"large", "random-20x10", 4, GainAt(2000)},
      {"faults", "reversal", 20, GainAt(1150)},
      {"faults", "reversal", 6, On(CurvedSpring, Of("paid", 0, 1e4, PaidAfterFault)), true},
      {"faults", "aircraft-reversed", 12, recovery},
      {"faults", "aircraft-halved", 6, recovery},
      {"faults", "aircraft-reversed", 3, On(CurvedAircraft, recovery), true},
      {"faults", "random", 32, bad_data},
      {"faults", "random", 32, GainAt(2000, NoiseShape::kStudentT3)},
      {"setpoints", "reactor", 8, offset},
      {"setpoints", "tanks-minimum-phase", 8, offset},
      {"setpoints", "tanks-non-minimum-phase", 8, offset},
      {"setpoints", "heater", 8, offset},
      {"setpoints", "reactor", 3, offset, true},
      {"setpoints", "tanks-non-minimum-phase", 2, offset, true},
      {"nonlinear", "pendulum", 6, TestCostAt(200)},
      {"nonlinear", "duffing-weak-drive", 4, TestCostAt(1000)},
      {"nonlinear", "van-der-pol", 3, TestCostAt(1000)},
      {"nonlinear", "levitation", 3, TestCostAt(1000)},
      {"nonlinear", "drag-pendulum", 4, TestCostAt(1000)},
      {"nonlinear", "noisy-thruster", 3, TestCostAt(2000)},
      {"nonlinear", "noisy-thruster", 4, noise},
      {"nonlinear", "cart-pole-balance", 3, TestCostAt(300)},
      {"nonlinear", "cart-pole-swing-up", 4, Of("first success, s", 0, 60, SecondsToSwingUp)},
  };
}

}  // namespace wary::bench
