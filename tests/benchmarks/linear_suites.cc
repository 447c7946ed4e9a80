// Linear plants, judged by the exact cost of the learned gain.

#include <Eigen/Cholesky>
#include <string>
#include <vector>

#include "client/plants/scores.h"
#include "tests/benchmarks/suites.h"
#include "tests/benchmarks/trial.h"

namespace wary::bench {
namespace {

// Fresh for every --first_seed.
std::vector<Plant> RandomPlants(const Bench& bench) {
  std::vector<Plant> plants;
  for (const std::string size : {"1x1", "2x1", "2x2", "3x1", "3x2", "3x3", "4x1", "4x2"}) {
    plants.push_back(Named("random-" + size, 1000 * bench.options().first_seed + plants.size()));
  }
  return plants;
}

// Runs the trial, and returns the Riccati gain for its learned model under the paper's estimate of
// the noise: for each output, Σ is the mean of r² φ†ᵀφ† over the steps, with φ† = φᵀ / |φ|².
Matrix RunWithPseudoInverseNoise(Trial& trial, int steps) {
  const Config& config = trial.plant().config;
  const Index n = std::ssize(config.states);
  const Index m = std::ssize(config.actions);
  const double scale = config.states[0].scale.value_or(1);  // Every signal has the same one.
  Matrix inputs(n + m + 1, steps);
  Matrix outputs(n, steps);
  Vector state = trial.simulation().state();
  trial.RunTo(steps, [&] {
    const Index step = trial.simulation().steps() - 1;
    inputs.col(step) << state, ToVector(trial.session().answer().action), scale;
    outputs.col(step) = state = trial.simulation().state();
  });
  if (trial.failed()) return trial.Gain();

  const AffineMap model = Require(trial.session().MakeReport()).model;
  LinearPlant plant = {Unflatten(model.state_matrix, n, n), Unflatten(model.action_matrix, n, m)};
  Matrix weights(n, n + m + 1);
  weights << plant.a, plant.b, ToVector(model.offset) / scale;
  const Matrix residuals = outputs - weights * inputs;
  const Matrix inverses = inputs * inputs.colwise().squaredNorm().cwiseInverse().asDiagonal();
  for (Index i = 0; i < n; ++i) {
    const Matrix draws = inverses.topRows(n + m) * residuals.row(i).asDiagonal();
    const Matrix root = Matrix(draws * draws.transpose() / steps).llt().matrixL();
    for (Index k = 0; k < n + m; ++k) {
      NoiseTerm term = {Matrix::Zero(n, n), Matrix::Zero(n, m)};
      term.a.row(i) = root.col(k).head(n);
      term.b.row(i) = root.col(k).tail(m);
      plant.noise_terms.push_back(term);
    }
  }
  const absl::StatusOr<RiccatiSolution> solution = SolveRiccati(plant, CostOf(config));
  return solution.ok() ? solution->gain : Matrix::Constant(m, n, kFailed);
}

double LearnedCostRatio(Backend& backend, const Plant& given, std::uint64_t seed, int steps,
                        Method method = Method::kProbabilistic) {
  Plant plant = given;
  plant.config.method = method;
  Trial trial(backend, std::move(plant), seed);
  trial.RunTo(steps);
  return trial.GainCostRatio();
}

Target StableIn(double share, std::string text) { return {std::move(text), 1 - 1e-12, share}; }

}  // namespace

void Optimality(Bench& bench, Backend& backend) {
  const auto collect = [&](const Plant& plant) {
    return bench.Collect(plant.name, 20, 1, [&](std::uint64_t seed) {
      return std::vector{LearnedCostRatio(backend, plant, seed, 2000)};
    })[0];
  };
  const Figure overall = {"cost / optimum at 2,000 steps",
                          {MedianAtMost(1.02), AllAtMost(1.2), Aim(MedianAtMost(1.01))}};
  for (const char* name : {"scalar", "noisy-actuator"}) {
    bench.Print(name, overall, collect(Named(name)));
  }
  std::vector<Sample> pooled;
  for (const Plant& plant : RandomPlants(bench)) {
    const std::vector<Sample> samples = collect(plant);
    bench.Print(plant.name, {overall.label, {MedianAtMost(1.05), AllAtMost(1.2)}}, samples);
    pooled.insert(pooled.end(), samples.begin(), samples.end());
  }
  bench.Print("all random", overall, pooled);
}

void Methods(Bench& bench, Backend& backend) {
  for (const char* name : {"scalar", "noisy-actuator", "random-4x2"}) {
    bench.Measure(name, 20,
                  {{"probabilistic"},
                   {"cautious"},
                   {"conventional"},
                   {"Riccati on the paper's pseudo-inverse noise estimate"}},
                  [&](std::uint64_t seed) {
                    const Plant plant = Named(name, seed);
                    Trial trial(backend, plant, seed);
                    const Matrix papers_gain = RunWithPseudoInverseNoise(trial, 2000);
                    return std::vector{
                        trial.GainCostRatio(),
                        LearnedCostRatio(backend, plant, seed, 2000, Method::kCautious),
                        LearnedCostRatio(backend, plant, seed, 2000, Method::kConventional),
                        CostRatio(plant, papers_gain)};
                  });
  }
}

void Published(Bench& bench, Backend& backend) {
  const auto ratio_and_growth = [&](const char* name, int steps) {
    return [&backend, name, steps](std::uint64_t seed) {
      Trial trial(backend, Named(name), seed);
      trial.RunTo(steps);
      return std::vector{SecondMomentGrowth(LinearAfter(trial.plant(), 0), trial.Gain()),
                         trial.GainCostRatio()};
    };
  };
  bench.Measure("suspension", 20,
                {{"second-moment growth at 5,000 steps", {StableIn(0.95, "95% of seeds stable")}},
                 {"cost / optimum at 5,000 steps", {MedianAtMost(1.05)}}},
                ratio_and_growth("suspension", 5000));
  bench.Measure(
      "laplacian", 20, {{"excess cost at 300 steps, %", {MedianAtMost(1), Aim(MedianAtMost(0.4))}}},
      [&](std::uint64_t seed) {
        return std::vector{100 * (LearnedCostRatio(backend, Named("laplacian"), seed, 300) - 1)};
      });
  bench.Measure("misleading-variance", 200,
                {{"second-moment growth at 500 steps", {Aim(StableIn(0.981, "over 98% stable"))}},
                 {"cost / optimum at 500 steps"}},
                ratio_and_growth("misleading-variance", 500));
}

void StartUp(Bench& bench, Backend& backend) {
  constexpr int kSteps = 500;
  for (const char* name : {"laplacian", "random-4x2"}) {
    bench.Measure(name, 100,
                  {{"paid in 500 steps / optimum",
                    {MedianAtMost(1.75), ShareAtMost(0.9, 3), ShareAtMost(0.99, 20),
                     Aim(MedianAtMost(1.25)), Aim(AllAtMost(3))}},
                   {"the same for the optimal gain, on the same noise"}},
                  [&](std::uint64_t seed) {
                    const Plant plant = Named(name, seed);
                    Trial trial(backend, plant, seed);
                    trial.RunTo(kSteps);
                    const GainScore optimum =
                        Require(ScoreOptimalGain(LinearAfter(plant, 0), CostOf(plant.config)));
                    Simulation ideal(plant, seed);
                    double ideal_paid = 0;
                    while (ideal.steps() < kSteps) {
                      ideal_paid += ideal.Step(Flatten(optimum.gain * ideal.state()));
                    }
                    return std::vector{trial.paid() / (kSteps * optimum.cost),
                                       ideal_paid / (kSteps * optimum.cost)};
                  });
  }
}

}  // namespace wary::bench
