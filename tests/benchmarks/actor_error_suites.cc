// What the paper's own term, the actor's error, is worth while the actor is still coarse.

#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/benchmarks/paired.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

struct EarlyStop {
  const char* plant;
  int steps;
  int test_episodes;
};

constexpr auto kEarlyStops = std::to_array<EarlyStop>({
    {"pendulum", 100, 10},
    {"duffing-weak-drive", 200, 10},
    {"drag-pendulum", 150, 10},
    {"noisy-thruster", 200, 10},
    {"cart-pole-swing-up", 80, 1},  // It has one start, and no noise.
    {"cart-pole-balance", 200, 2},
    {"acrobot", 500, 1},
});

constexpr std::array kEarlyFigures = {"cost paid", "cost of the frozen policy"};

std::vector<double> EarlyCosts(Backend& backend, const EarlyStop& stop, Method method,
                               std::uint64_t seed) {
  Plant plant = Named(stop.plant);
  plant.config.method = method;
  Trial trial(backend, plant, seed);
  trial.RunTo(stop.steps);
  return {trial.paid(),
          MeanCost(trial.Test(TestStarts(plant, stop.test_episodes), plant.episode_steps))};
}

void PrintChange(Bench& bench, const std::string& subject, const char* figure, Change change) {
  const std::string label =
      absl::StrFormat("%s: mean change, %% ± %.2g", figure, 100 * change.standard_error);
  bench.Print(subject, {label}, {{0, 100 * change.mean}});
}

}  // namespace

void ActorErrorTerm(Bench& bench, Backend& backend) {
  constexpr int kSeeds = 30;
  constexpr double kRunawayCost = 1e9;
  std::array<std::vector<Change>, kEarlyFigures.size()> changes;
  for (const EarlyStop& stop : kEarlyStops) {
    const std::string subject = absl::StrCat(stop.plant, ", ", stop.steps, " steps");
    const auto collect = [&](Method method) {
      return bench.Collect(subject, kSeeds, kEarlyFigures.size(), [&](std::uint64_t seed) {
        return EarlyCosts(backend, stop, method, seed);
      });
    };
    const auto cautious = collect(Method::kCautious);
    const auto probabilistic = collect(Method::kProbabilistic);
    for (std::size_t i = 0; i < kEarlyFigures.size(); ++i) {
      std::vector<double> without;
      std::vector<double> with;
      std::vector<Sample> ratios = probabilistic[i];
      for (std::size_t run = 0; run < ratios.size(); ++run) {
        with.push_back(ratios[run].value);
        ratios[run].value /= without.emplace_back(cautious[i][run].value);
      }
      bench.Print(subject, {kEarlyFigures[i]}, ratios);
      if (ratios.size() < 2) continue;
      changes[i].push_back(PairedChange(without, with, 0, kRunawayCost));
      PrintChange(bench, subject, kEarlyFigures[i], changes[i].back());
    }
  }
  for (std::size_t i = 0; i < kEarlyFigures.size() && changes[i].size() > 1; ++i) {
    PrintChange(bench, "all these plants", kEarlyFigures[i], Pooled(changes[i]));
  }
}

}  // namespace wary::bench
