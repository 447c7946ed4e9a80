// Nonlinear plants, judged by episodes of the frozen policy on the true plant.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"
#include "tests/benchmarks/value_iteration.h"

namespace wary::bench {
namespace {

constexpr std::array kTwoStatePlants = {"duffing", "duffing-weak-drive", "van-der-pol",
                                        "levitation", "drag-pendulum"};

double PendulumReturnAt(Trial& trial, int steps) {
  trial.RunTo(steps);
  return -MeanCost(trial.Test(GymnasiumPendulumStarts(), trial.plant().episode_steps));
}

double OracleCost(const Plant& plant, const std::vector<Vector>& starts, bool noise_blind = false) {
  const ControlLaw policy = SolveByValueIteration(plant, {.noise_blind = noise_blind});
  return MeanCost(Require(RollOut(plant, policy, starts, plant.episode_steps)));
}

}  // namespace

void Pendulum(Bench& bench, Backend& backend) {
  const Plant plant = Named("pendulum");
  bench.Measure(plant.name, 10,
                {{"return at 200 steps", {{"median ≥ −200", 200}}},
                 {"return at 600 steps", {{"all ≥ −150", 150, 1}, Aim({"median ≥ −145", 145})}}},
                [&](std::uint64_t seed) {
                  Trial trial(backend, plant, seed);
                  return std::vector{PendulumReturnAt(trial, 200), PendulumReturnAt(trial, 600)};
                });
  bench.MeasureAlone(plant.name, 1, {{"CPU per step over 1,000 steps, ms", {AllAtMost(1)}}},
                     [&](std::uint64_t seed) {
                       Trial trial(backend, plant, seed);
                       const double before = backend.CpuSeconds();
                       trial.RunTo(1000);
                       return std::vector{trial.failed() ? kFailed : backend.CpuSeconds() - before};
                     });
}

void PendulumLong(Bench& bench, Backend& backend) {
  bench.Measure("pendulum", 10,
                {{"worst return, checked every 1,000 steps to 10,000", {{"all ≥ −150", 150, 1}}}},
                [&](std::uint64_t seed) {
                  Trial trial(backend, Named("pendulum"), seed);
                  double worst = 0;
                  for (int steps = 1000; steps <= 10'000; steps += 1000) {
                    worst = std::min(worst, PendulumReturnAt(trial, steps));
                  }
                  return std::vector{worst};
                });
}

void TwoState(Bench& bench, Backend& backend) {
  for (const char* name : kTwoStatePlants) {
    if (!bench.Selected(name)) continue;
    const Plant plant = Named(name);
    const std::vector<Vector> starts = TestStarts(plant, 20);
    const double oracle = OracleCost(plant, starts);
    const auto ratio = [&](std::uint64_t seed, std::optional<Approximator> approximator) {
      Plant configured = plant;
      configured.config.approximator = approximator;
      Trial trial(backend, configured, seed);
      trial.RunTo(1000);
      return MeanCost(trial.Test(starts, plant.episode_steps)) / oracle;
    };
    bench.Measure(name, 10,
                  {{"cost / oracle at 1,000 steps", {MedianAtMost(1.05), AllAtMost(1.2)}},
                   {"the same, forced to linear networks"}},
                  [&](std::uint64_t seed) {
                    return std::vector{ratio(seed, std::nullopt),
                                       ratio(seed, Approximator::kLinear)};
                  });
  }
}

void NonlinearNoise(Bench& bench, Backend& backend) {
  const Plant plant = Named("noisy-thruster");
  const std::vector<Vector> starts = TestStarts(plant, 200);
  const double oracle = OracleCost(plant, starts);
  bench.Print(plant.name, {"noise-blind value iteration / oracle"},
              {{0, OracleCost(plant, starts, /*noise_blind=*/true) / oracle}});
  bench.Measure(plant.name, 10,
                {{"cost / oracle at 2,000 steps", {MedianAtMost(1.08)}},
                 {"mean error of noise_stddev on the steps taken, %", {MedianAtMost(15)}}},
                [&](std::uint64_t seed) {
                  Trial trial(backend, plant, seed);
                  const double error = RunForNoiseError(trial, 2000);
                  return std::vector{MeanCost(trial.Test(starts, plant.episode_steps)) / oracle,
                                     error};
                });
}

void CartPole(Bench& bench, Backend& backend) {
  bench.Measure("cart-pole-swing-up", 10,
                {{"plant time to the first success, s",
                  {ShareAtMost(0.8, 60), Aim({"median < 17.5", 17.49})}},
                 {"failed checks from then to 60 s, %"}},
                [&](std::uint64_t seed) {
                  Trial trial(backend, Named("cart-pole-swing-up"), seed);
                  double first = kFailed;
                  double checks = 0;
                  double failures = 0;
                  for (int steps = 20; steps <= 600; steps += 20) {
                    trial.RunTo(steps);
                    const bool success = SwingsUpAndBalances(trial);
                    if (success) first = std::min(first, 0.1 * steps);
                    if (first == kFailed) continue;
                    ++checks;
                    failures += success ? 0 : 1;
                  }
                  return std::vector{first, 100 * failures / checks};
                });
  bench.Measure("cart-pole-balance", 10, {{"falls in 20 test episodes at 1,000 steps"}},
                [&](std::uint64_t seed) {
                  Trial trial(backend, Named("cart-pole-balance"), seed);
                  trial.RunTo(1000);
                  const int steps = trial.plant().episode_steps;
                  return std::vector{static_cast<double>(std::ranges::count_if(
                      trial.Test(TestStarts(trial.plant(), 20), steps),
                      [&](const Episode& episode) { return std::ssize(episode.states) < steps; }))};
                });
}

}  // namespace wary::bench
