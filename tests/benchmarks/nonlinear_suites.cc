// Nonlinear plants, judged by episodes of the frozen policy on the true plant.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <random>
#include <vector>

#include "absl/strings/str_format.h"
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

// A pendulum whose motor saturates smoothly, at z = (angle, speed, action).
Vector Saturated(const Vector& z) {
  return z.head(2) + 0.1 * Vector{{z(1), std::sin(z(0)) - 0.2 * z(1) * z(1) + 2 * std::tanh(z(2))}};
}

// Watches 300 steps from all over the region, with noise of deviation `noise` × (1 + |u|) on the
// speed. Gives the RMS error of the predicted speed over `noise`, and over the RMS model_stddev.
std::vector<double> WatchSaturatedMotor(Backend& backend, std::uint64_t seed, double noise) {
  const Vector bounds{{std::numbers::pi, 4, 2}};
  const auto signal = [&](Index i) {
    return Signal{.scale = 1, .min = -bounds(i), .max = bounds(i)};
  };
  Config config = {.states = {signal(0), signal(1)}, .actions = {signal(2)}};
  config.states[0].periodic = true;
  config.mode = Mode::kWatch;
  const std::unique_ptr<Session> session = backend.Open(config);
  PlantRandom random(seed);
  const auto within = [&](double bound) {
    return std::uniform_real_distribution(-bound, bound)(random);
  };
  for (int step = 0; step < 300; ++step) {
    const Vector z = bounds.unaryExpr(within);
    Vector next = Saturated(z);
    next(1) += noise * (1 + std::abs(z(2))) * within(std::numbers::sqrt3);
    const std::vector<double> action = {z(2)};
    Require(session->Step(
        {.state = Flatten(z.head(2)), .applied_action = action, .episode_start = true}));
    Require(session->Step({.state = Flatten(next), .applied_action = action}));
  }
  constexpr int kPoints = 200;
  double squares = 0;
  double claimed = 0;
  for (int point = 0; point < kPoints; ++point) {
    const Vector z = bounds.unaryExpr(within);
    const Answer answer = Require(session->Evaluate({z.head(2)}, {z.tail(1)}))[0];
    squares += std::pow(answer.predicted_state[1] - Saturated(z)(1), 2) / kPoints;
    claimed += std::pow(answer.model_stddev[1], 2) / kPoints;
  }
  return {std::sqrt(squares) / noise, std::sqrt(squares / claimed)};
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
    // Whether it finds the way out of a well depends the most on luck.
    const int seeds = plant.name == "duffing-weak-drive" ? 20 : 10;
    bench.Measure(name, seeds,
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

void CurvedAction(Bench& bench, Backend& backend) {
  for (const double noise : {0.003, 0.01}) {
    bench.Measure(absl::StrFormat("saturated motor, noise %g", noise), 20,
                  {{"error of the mean / noise, at 300 steps"},
                   {"error of the mean / model_stddev", {Aim(AllAtMost(1.5))}}},
                  [&](std::uint64_t seed) { return WatchSaturatedMotor(backend, seed, noise); });
  }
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
