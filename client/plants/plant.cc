#include "client/plants/plant.h"

#include <Eigen/Cholesky>
#include <cmath>

#include "absl/strings/str_cat.h"

namespace wary {
namespace {

Matrix CostMatrix(const std::vector<double>& entries, const std::vector<Signal>& signals) {
  const Index size = std::ssize(signals);
  if (!entries.empty()) return Unflatten(entries, size, size);
  Matrix cost = Matrix::Zero(size, size);
  for (Index i = 0; i < size; ++i) cost(i, i) = signals[i].weight.value_or(0);
  return cost;
}

std::vector<Signal> NumberedSignals(const char* prefix, Index count, std::optional<double> scale) {
  std::vector<Signal> signals(count);
  for (Index i = 0; i < count; ++i) {
    signals[i].name = absl::StrCat(prefix, i + 1);
    signals[i].scale = scale;
    signals[i].target = 0;
  }
  return signals;
}

void SetCost(const Matrix& cost, std::vector<Signal>& signals, std::vector<double>& entries) {
  if (cost.isDiagonal(0)) {
    for (Index i = 0; i < cost.rows(); ++i) signals[i].weight = cost(i, i);
  } else {
    entries = Flatten(cost);
  }
}

}  // namespace

PlantRandom PrivateStream(std::uint64_t seed, std::string_view purpose) {
  std::vector<std::uint64_t> words = {seed, seed >> 32U, 0x706c616e};
  words.insert(words.end(), purpose.begin(), purpose.end());
  std::seed_seq sequence(words.begin(), words.end());
  return PlantRandom(sequence);
}

Plant FromLinear(const LinearPlant& linear, const QuadraticCost& cost,
                 std::optional<double> scale) {
  const Index n = linear.a.rows();
  Plant plant;
  plant.config.states = NumberedSignals("x", n, scale);
  plant.config.actions = NumberedSignals("u", linear.b.cols(), scale);
  SetCost(cost.state, plant.config.states, plant.config.state_cost);
  SetCost(cost.action, plant.config.actions, plant.config.action_cost);

  const Eigen::LDLT<Matrix> ldlt(linear.additive_covariance);
  const Matrix root =
      ldlt.transpositionsP().transpose() *
      Matrix(Matrix(ldlt.matrixL()) * ldlt.vectorD().cwiseMax(0).cwiseSqrt().asDiagonal());
  plant.mean = [a = linear.a, b = linear.b](const Vector& x, const Vector& u) -> Vector {
    return a * x + b * u;
  };
  plant.noise = [root, terms = linear.noise_terms](const Vector& x, const Vector& u) {
    Matrix factor(x.size(), x.size() + std::ssize(terms));
    factor.leftCols(x.size()) = root;
    Index column = x.size();
    for (const NoiseTerm& term : terms) factor.col(column++) = term.a * x + term.b * u;
    return factor;
  };
  plant.start = [n](PlantRandom&) -> Vector { return Vector::Zero(n); };
  plant.linear = linear;
  return plant;
}

Plant WithRanges(Plant plant) {
  for (std::size_t i = 0; i < plant.ranges.size(); ++i) {
    plant.config.states[i].min = plant.ranges[i].first;
    plant.config.states[i].max = plant.ranges[i].second;
  }
  return plant;
}

QuadraticCost CostOf(const Config& config) {
  const Config resolved = Resolve(config).value_or(config);
  return {CostMatrix(resolved.state_cost, resolved.states),
          CostMatrix(resolved.action_cost, resolved.actions)};
}

Vector TargetsOf(const Config& config) {
  Vector targets(config.states.size());
  for (Index i = 0; i < targets.size(); ++i) targets(i) = config.states[i].target.value_or(0);
  return targets;
}

double StageCost::operator()(const Vector& state, const Vector& action,
                             const Vector& setpoint) const {
  const Vector error = StateDifference(config_, state, setpoint);
  Vector effort = action;
  for (Index j = 0; j < effort.size(); ++j) {
    effort(j) -= config_.actions[j].target.value_or(action(j));
  }
  return error.dot(cost_.state * error) + effort.dot(cost_.action * effort);
}

Vector StateDifference(const Config& config, const Vector& a, const Vector& b) {
  Vector difference = a - b;
  for (Index i = 0; i < difference.size(); ++i) {
    const Signal& state = config.states[i];
    if (state.periodic && state.min && state.max) {
      difference(i) = std::remainder(difference(i), *state.max - *state.min);
    }
  }
  return difference;
}

std::vector<double> Flatten(MatrixView matrix) {
  const RowMajorMatrix rows = matrix;
  return {rows.data(), rows.data() + rows.size()};
}

Matrix Unflatten(std::span<const double> values, Index rows, Index columns) {
  return Eigen::Map<const RowMajorMatrix>(values.data(), rows, columns);
}

Vector ToVector(std::span<const double> values) {
  return Eigen::Map<const Vector>(values.data(), std::ssize(values));
}

}  // namespace wary
