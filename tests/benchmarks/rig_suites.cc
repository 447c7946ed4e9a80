// What a real rig adds: odd noise, odd units, faults, long waits, setpoints and bad data.

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "client/plants/scores.h"
#include "tests/benchmarks/curved_plants.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

void RescaleSignals(std::vector<Signal>& signals, const Vector& factors) {
  for (Index i = 0; i < factors.size(); ++i) {
    Signal& signal = signals[i];
    for (std::optional<double>* value : {&signal.scale, &signal.min, &signal.max, &signal.target}) {
      if (value->has_value()) **value *= factors(i);
    }
    if (signal.weight) *signal.weight /= factors(i) * factors(i);
  }
}

// The same regulation problem, with each signal's numbers multiplied by its factor.
Plant Rescaled(const Plant& plant, const Vector& state, const Vector& action) {
  Plant scaled = plant;
  scaled.linear.reset();
  RescaleSignals(scaled.config.states, state);
  RescaleSignals(scaled.config.actions, action);
  scaled.mean = [=](const Vector& x, const Vector& u) -> Vector {
    return state.cwiseProduct(plant.mean(x.cwiseQuotient(state), u.cwiseQuotient(action)));
  };
  scaled.noise = [=](const Vector& x, const Vector& u) -> Matrix {
    return state.asDiagonal() * plant.noise(x.cwiseQuotient(state), u.cwiseQuotient(action));
  };
  scaled.start = [=](PlantRandom& random) -> Vector {
    return state.cwiseProduct(plant.start(random));
  };
  return scaled;
}

// Learns for 1,000 steps, waits, and is kicked without warning. Returns the next 100 steps' cost.
double CostOfAKick(Backend& backend, std::uint64_t seed, int wait, bool noise_stops) {
  Plant plant = Named("reversal");
  plant.fault.reset();
  double loudness = 1;
  plant.noise = [&loudness, noise = plant.noise](const Vector& x, const Vector& u) -> Matrix {
    return loudness * noise(x, u);
  };
  Trial trial(backend, plant, seed);
  trial.RunTo(1000);
  if (noise_stops) loudness = 0;
  trial.RunTo(1000 + wait);

  // A new simulation, so that the noise after the kick does not depend on the wait.
  const double before = trial.paid();
  trial.simulation() = Simulation(trial.plant(), ~seed);
  trial.simulation().Reset(Vector::Constant(2, 2));
  Observation kicked = trial.simulation().Observe();
  kicked.episode_start = false;
  trial.Step(kicked);
  trial.RunTo(100);
  return trial.paid() - before;
}

}  // namespace

void Coverage(Bench& bench, Backend& backend) {
  for (const std::string name : {"laplacian", "scalar", "noisy-thruster"}) {
    for (const auto& noise : {std::pair{NoiseShape::kGaussian, ", Gaussian"},
                              {NoiseShape::kStudentT3, ", Student-t(3)"},
                              {NoiseShape::kSkewed, ", skewed"},
                              {NoiseShape::kUniform, ", uniform"}}) {
      bench.Measure(
          name + noise.second, 10,
          {{"coverage over steps 501 to 5,000, %", {{"all 95 ± 1.2", 1.2, 1}}, 95}},
          [&](std::uint64_t seed) {
            Trial trial(backend, Named(name), seed, noise.first);
            CoverageMeter meter(trial.plant().config);
            trial.RunTo(500);
            trial.RunTo(5000, [&] { meter.Record(trial.session().answer(), trial.simulation()); });
            return std::vector{trial.failed() ? kFailed : meter.percent()};
          });
    }
  }
}

void Units(Bench& bench, Backend& backend) {
  for (const char* name : {"random-4x2", "duffing"}) {
    bench.Measure(name, 10, {{"relative change of the gain at 1,000 steps", {AllAtMost(1e-3)}}},
                  [&](std::uint64_t seed) {
                    const Plant plant = Named(name, seed);
                    const Index n = std::ssize(plant.config.states);
                    const Index m = std::ssize(plant.config.actions);
                    Vector factors = Vector::LinSpaced(n + m, -6, 6).unaryExpr([](double exponent) {
                      return std::pow(10, exponent);
                    });
                    std::shuffle(factors.begin(), factors.end(), PlantRandom(seed));
                    Trial plain(backend, plant, seed);
                    Trial scaled(backend, Rescaled(plant, factors.head(n), factors.tail(m)), seed);
                    plain.RunTo(1000);
                    scaled.RunTo(1000);
                    const Matrix gain = plain.Gain();
                    const Matrix undone = factors.tail(m).cwiseInverse().asDiagonal() *
                                          scaled.Gain() * factors.head(n).asDiagonal();
                    return std::vector{(undone - gain).norm() / gain.norm()};
                  });
  }
}

void Faults(Bench& bench, Backend& backend) {
  const Figure recovered = {"cost / new optimum 150 steps after the fault", {AllAtMost(1.25)}};
  for (const Plant& plant : WithoutAndWithRanges(Named("reversal"))) {
    bench.Measure(plant.name, 20, {recovered}, [&](std::uint64_t seed) {
      Trial trial(backend, plant, seed);
      trial.RunTo(1000 + 150);
      return std::vector{trial.GainCostRatio()};
    });
  }
  const Figure not_handed_over = {"1 if the RBF networks did not answer at the fault",
                                  {AllAtMost(0)}};
  const auto run_to_fault = [](Trial& trial, const std::function<void()>& after_each) {
    trial.RunTo(trial.plant().fault->step, after_each);
    const Report report = Require(trial.session().MakeReport());
    return report.model_kind == ModelKind::kRbf && report.policy_kind == PolicyKind::kGrid ? 0.0
                                                                                           : 1.0;
  };
  if (const Plant plant = CurvedSpring(Named("reversal")); bench.Selected("reversal, curved")) {
    const double optimum = CostPerStep(plant, 1000);
    bench.Measure("reversal, curved", 20, {recovered, not_handed_over}, [&](std::uint64_t seed) {
      Trial trial(backend, plant, seed);
      const double affine = run_to_fault(trial, [] {});
      trial.RunTo(1000 + 150);
      const ControlLaw policy = [&](std::vector<Vector> states) {
        const std::vector<Answer> answers = Require(trial.session().Evaluate(states, {}));
        for (std::size_t i = 0; i < states.size(); ++i) states[i] = ToVector(answers[i].action);
        return states;
      };
      return std::vector{CostPerStep(plant, 1000, policy) / optimum, affine};
    });
  }

  const Figure recovery = {"time to recover, s", {ShareAtMost(0.95, 10)}};
  const auto fly = [&](const Plant& plant, std::uint64_t seed) {
    Trial trial(backend, plant, seed);
    TrackingMeter meter(trial.plant());
    const auto record = [&] { meter.Record(trial.simulation()); };
    const double affine = run_to_fault(trial, record);
    trial.RunTo(plant.steps, record);
    return std::vector{trial.failed() ? kFailed : 0.02 * meter.recovery_steps(), affine};
  };
  for (const std::string name : {"aircraft-reversed", "aircraft-halved"}) {
    for (const Plant& plant : WithoutAndWithRanges(Named(name))) {
      const int seeds = plant.config.states[0].min ? 20 : 100;  // A run with ranges takes seconds.
      bench.Measure(plant.name, seeds, {recovery},
                    [&](std::uint64_t seed) { return std::vector{fly(plant, seed)[0]}; });
    }
    bench.Measure(name + ", curved", 20, {recovery, not_handed_over},
                  [&](std::uint64_t seed) { return fly(CurvedAircraft(Named(name)), seed); });
  }
}

void Quiet(Bench& bench, Backend& backend) {
  for (const bool noise_stops : {true, false}) {
    bench.Measure(noise_stops ? "two states, noise stops" : "two states, noise goes on", 3,
                  {{"cost of a kick after a million steps / at once", {AllAtMost(1.1)}}},
                  [&](std::uint64_t seed) {
                    return std::vector{CostOfAKick(backend, seed, 1'000'000, noise_stops) /
                                       CostOfAKick(backend, seed, 0, noise_stops)};
                  });
  }
}

void Setpoints(Bench& bench, Backend& backend) {
  for (const char* name : {"reactor", "tanks-minimum-phase", "tanks-non-minimum-phase", "heater"}) {
    for (const Plant& plant : WithoutAndWithRanges(Named(name))) {
      bench.Measure(plant.name, 10, {{"mean offset, % of the change", {AllAtMost(0.3)}}},
                    [&](std::uint64_t seed) {
                      Trial trial(backend, plant, seed);
                      const Vector offsets = ToVector(Track(trial).offsets());
                      return std::vector{trial.failed() ? kFailed : offsets.mean()};
                    });
    }
  }
}

void BadData(Bench& bench, Backend& backend) {
  for (const char* name : {"scalar", "laplacian", "random-4x2"}) {
    bench.Measure(name, 20,
                  {{"cost of the gain / the clean run's, at 2,000 steps",
                    {MedianAtMost(1.1), Aim(AllAtMost(1.1))}}},
                  [&](std::uint64_t seed) {
                    Trial clean(backend, Named(name, seed), seed);
                    Trial dirty(backend, clean.plant(), seed);
                    clean.RunTo(2000);
                    RunOnBadData(dirty, seed, 2000);
                    return std::vector{
                        clean.failed() ? kFailed : dirty.GainCostRatio() / clean.GainCostRatio()};
                  });
  }
}

}  // namespace wary::bench
