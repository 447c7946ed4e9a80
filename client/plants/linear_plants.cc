// Linear plants that are regulated to zero, so that the Riccati solver knows their optimum.

#include <cmath>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "client/plants/families.h"

namespace wary::plants {
namespace {

Matrix Diagonal(Index size, double value) { return value * Matrix::Identity(size, size); }

// x' = (a ± a_stddev) x + (1 ± b_stddev) u ± additive_stddev.
Plant OneState(double a, double a_stddev, double b_stddev, double additive_stddev,
               double action_weight) {
  const auto of = [](double value) { return Diagonal(1, value); };
  return FromLinear({of(a),
                     of(1),
                     {{of(a_stddev), of(0)}, {of(0), of(b_stddev)}},
                     of(additive_stddev * additive_stddev)},
                    {of(1), of(action_weight)}, additive_stddev);
}

LinearPlant DrawLinear(Index n, Index m, PlantRandom& random) {
  std::normal_distribution<double> normal;
  const auto gaussian = [&](Index rows, Index columns) {
    Matrix result(rows, columns);
    for (double& entry : result.reshaped()) entry = normal(random);
    return result;
  };
  LinearPlant plant = {gaussian(n, n), gaussian(n, m), {}, Diagonal(n, 0.01)};
  plant.a *= 1.05 / std::sqrt(SecondMomentGrowth(plant, Matrix::Zero(m, n)));
  for (Index j = 0; j < m; ++j) {
    plant.noise_terms.push_back({Matrix::Zero(n, n), Matrix::Zero(n, m)});
    plant.noise_terms.back().b.col(j) = 0.7 * plant.b.col(j);
  }
  plant.noise_terms.push_back({0.15 / std::sqrt(n) * gaussian(n, n), Matrix::Zero(n, m)});
  return plant;
}

}  // namespace

Plant Scalar() { return OneState(1.1, 0.3, 0.8, 0.1, 0.1); }

Plant NoisyActuator() { return OneState(1.1, 0.2, 1, 0.1, 0.1); }

Plant MisleadingVariance() { return OneState(0.75, std::sqrt(0.5), 0, 1, 1e4); }

Plant Suspension() {
  LinearPlant linear = {Matrix{{0.26125106, 0.31531277, 0.09329182, -0.0082083215},
                               {-2.9549958, 0.26125106, 0.37316728, -0.032833286},
                               {1.0189641, 0.25474101, -0.8528163, 0.011321823},
                               {-3.1701104, -0.7925276, -4.9023493, -0.14633456}},
                        Vector{{0.13303142, 0.53212567, 0.16133598, 2.1647325}},
                        {},
                        Diagonal(4, 1)};
  linear.noise_terms.resize(5, {Matrix::Zero(4, 4), Matrix::Zero(4, 1)});
  for (Index i = 0; i < 4; ++i) linear.noise_terms[i].a.col(i).setConstant(std::sqrt(0.017482461));
  linear.noise_terms[4].b.setConstant(std::sqrt(0.034964923));
  Plant plant = FromLinear(linear, {Diagonal(4, 1), Diagonal(1, 1)}, 10);
  plant.steps = 5000;
  return plant;
}

Plant Laplacian() {
  const Matrix a{{1.01, 0.01, 0}, {0.01, 1.01, 0.01}, {0, 0.01, 1.01}};
  return FromLinear({a, Diagonal(3, 1), {}, Diagonal(3, 1)}, {Diagonal(3, 10), Diagonal(3, 1)}, 1);
}

Plant Reversal() {
  Plant plant =
      FromLinear({Matrix{{1, 0.2}, {-0.1, 0.95}}, Vector{{0.05, 0.5}}, {}, Diagonal(2, 0.01)},
                 {Diagonal(2, 1), Diagonal(1, 0.1)}, 0.1);
  plant.fault = {.step = 1000, .action_factor = -1};
  plant.ranges = {{-3, 3}, {-3, 3}};
  return plant;
}

absl::StatusOr<Plant> Random(int states, int actions, std::uint64_t seed) {
  if (states < 1 || states > kMaxStates || actions < 1 || actions > kMaxActions) {
    return absl::InvalidArgumentError(
        absl::StrFormat("a random plant has 1 to %d states and 1 to %d actions, not %d and %d",
                        kMaxStates, kMaxActions, states, actions));
  }
  const QuadraticCost cost = {Diagonal(states, 1), Diagonal(actions, 0.1)};
  const int draws = 5 + 20'000 / (states * states);  // A large draw takes seconds to judge.
  PlantRandom random(seed);
  for (int draw = 0; draw < draws; ++draw) {
    const LinearPlant linear = DrawLinear(states, actions, random);
    const absl::StatusOr<RiccatiSolution> optimum = SolveRiccati(linear, cost);
    if (optimum.ok() && SecondMomentGrowth(linear, optimum->gain) <= 0.9) {
      return FromLinear(linear, cost, 0.1);
    }
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "none of %d random %dx%d plants could be held to a second-moment growth of 0.9; give it more "
      "actions",
      draws, states, actions));
}

}  // namespace wary::plants
