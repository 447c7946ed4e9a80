#include "core/riccati.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "core/analysis/moment_map.h"
#include "core/base/status_macros.h"

namespace wary {
namespace {

absl::Status CheckMatrix(std::string_view name, MatrixView matrix, Index rows, Index columns) {
  if (matrix.rows() != rows || matrix.cols() != columns) {
    return absl::InvalidArgumentError(absl::StrFormat("%s is %dx%d; it must be %dx%d", name,
                                                      matrix.rows(), matrix.cols(), rows, columns));
  }
  if (!matrix.allFinite()) {
    return absl::InvalidArgumentError(absl::StrFormat("%s must be finite", name));
  }
  return absl::OkStatus();
}

absl::Status CheckPlant(const LinearPlant& plant) {
  const Index n = plant.a.rows();
  const Index m = plant.b.cols();
  if (n == 0 || m == 0) return absl::InvalidArgumentError("a plant needs a state and an action");
  absl::Status status = CheckMatrix("a", plant.a, n, n);
  status.Update(CheckMatrix("b", plant.b, n, m));
  for (const NoiseTerm& term : plant.noise_terms) {
    status.Update(CheckMatrix("a noise term's a", term.a, n, n));
    status.Update(CheckMatrix("a noise term's b", term.b, n, m));
  }
  return status;
}

// The largest entry of `change`, each over the scale that the diagonal of `form` gives it.
double RelativeSize(const Matrix& change, const Matrix& form) {
  const Vector scale = form.diagonal().cwiseAbs().cwiseMax(1e-300).cwiseSqrt();
  return change.cwiseAbs().cwiseQuotient(scale * scale.transpose()).maxCoeff();
}

absl::Status CheckCost(std::string_view name, const Matrix& cost, Index size, bool definite) {
  WARY_RETURN_IF_ERROR(CheckMatrix(name, cost, size, size));
  if (!IsPositive(cost, definite)) {
    return absl::InvalidArgumentError(absl::StrFormat("%s must be symmetric and positive %s", name,
                                                      definite ? "definite" : "semidefinite"));
  }
  return absl::OkStatus();
}

absl::Status Check(const LinearPlant& plant, const QuadraticCost& cost,
                   const RiccatiOptions& options) {
  WARY_RETURN_IF_ERROR(CheckPlant(plant));
  absl::Status status = CheckCost("the state cost", cost.state, plant.a.rows(), false);
  status.Update(CheckCost("the action cost", cost.action, plant.b.cols(), true));
  for (const Matrix& term : options.actor_error_terms) {
    status.Update(CheckMatrix("an actor error term", term, plant.b.cols(), plant.a.rows()));
  }
  if (!(options.discount > 0 && options.discount <= 1)) {
    status.Update(absl::InvalidArgumentError(
        absl::StrFormat("discount is %g; it must be in (0, 1]", options.discount)));
  }
  return status;
}

MomentMap CloseLoop(const LinearPlant& plant, const Matrix& gain, const RiccatiOptions& options) {
  const double root = std::sqrt(options.discount);
  std::vector<Matrix> noise;
  for (const NoiseTerm& term : plant.noise_terms) {
    noise.emplace_back(root * (term.a + term.b * gain));
    for (const Matrix& error : options.actor_error_terms) noise.emplace_back(root * term.b * error);
  }
  for (const Matrix& error : options.actor_error_terms) noise.emplace_back(root * plant.b * error);
  return {root * (plant.a + plant.b * gain), std::move(noise)};
}

std::optional<Matrix> EvaluateGain(const LinearPlant& plant, const QuadraticCost& cost,
                                   const Matrix& gain, const RiccatiOptions& options) {
  Matrix stage = cost.state + gain.transpose() * (cost.action * gain);
  for (const Matrix& error : options.actor_error_terms) {
    stage += error.transpose() * (cost.action * error);
  }
  return CloseLoop(plant, gain, options).Sum(stage);
}

// The gain that minimises one step's cost plus the discounted cost to go.
Matrix GreedyGain(const LinearPlant& plant, const Matrix& action_cost, const Matrix& cost_to_go,
                  double discount) {
  Matrix weighted = plant.b.transpose() * cost_to_go;
  Matrix curvature = action_cost / discount + weighted * plant.b;
  Matrix slope = weighted * plant.a;
  for (const NoiseTerm& term : plant.noise_terms) {
    weighted.noalias() = term.b.transpose() * cost_to_go;
    curvature.noalias() += weighted * term.b;
    slope.noalias() += weighted * term.a;
  }
  return -curvature.partialPivLu().solve(slope);
}

// M without multiplicative noise, by the structured doubling algorithm. Nothing if there is no
// stabilising solution, or if the cost overlooks an unstable mode.
std::optional<Matrix> SolveByDoubling(const LinearPlant& plant, const QuadraticCost& cost,
                                      double discount) {
  const Index n = plant.a.rows();
  Matrix a = std::sqrt(discount) * plant.a;
  Matrix g = discount * plant.b * cost.action.partialPivLu().solve(Matrix(plant.b.transpose()));
  Matrix h = cost.state;
  Matrix work(n, n);
  Matrix change(n, n);
  Matrix both(n, 2 * n);
  Eigen::PartialPivLU<Matrix> lu(n);
  for (int doubling = 0; doubling < 45 && h.allFinite(); ++doubling) {
    work.setIdentity().noalias() += g * h;
    both << a, g;
    both = lu.compute(work).solve(both);
    work.noalias() = h * both.leftCols(n);
    change.noalias() = a.transpose() * work;
    h += 0.5 * (change + change.transpose());
    work.noalias() = a * both.rightCols(n);
    g.noalias() += work * a.transpose();
    work.noalias() = a * both.leftCols(n);
    a.swap(work);
    // Convergence is quadratic: the next change would be below rounding.
    if (a.squaredNorm() < 1e-16 && RelativeSize(change, h) < 1e-7 && h.allFinite()) return h;
  }
  return std::nullopt;
}

// Any gain has a finite cost under a discount just below one over its growth. That cost is ruled by
// the fastest-growing mode, so improving on it lowers the growth, until no gain can.
absl::StatusOr<Matrix> FindStabilisingGain(const LinearPlant& plant, RiccatiOptions options) {
  const Index n = plant.a.rows();
  const Index m = plant.b.cols();
  const double wanted_discount = options.discount;
  // Every mode costs something, and an action costs by its effect, whatever its units.
  const Vector effect = plant.b.colwise().squaredNorm().transpose();
  const QuadraticCost cost = {Matrix::Identity(n, n),
                              Vector(0.01 * effect.cwiseMax(1e-100)).asDiagonal()};
  Matrix gain = Matrix::Zero(m, n);
  double least = HUGE_VAL;
  double slack = 0.1;
  for (int round = 0; round < 200 && slack > 1e-10; ++round) {
    options.discount = 1;
    const double growth = CloseLoop(plant, gain, options).Growth();
    if (growth * wanted_discount < 1 - slack / 10) return gain;
    if (growth > least * (1 - slack / 10)) {
      if (least - growth < 1e-3 * (growth * wanted_discount - 1) && slack < 1e-4) break;
      slack /= 10;
    }
    least = std::min(least, growth);
    options.discount = (1 - slack) / growth;
    const std::optional<Matrix> cost_to_go = EvaluateGain(plant, cost, gain, options);
    if (!cost_to_go) break;
    gain = GreedyGain(plant, cost.action, *cost_to_go, options.discount);
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "the plant cannot be stabilised: under the best gain found, the state's second moment grows "
      "by a factor of %.6g a step",
      least));
}

}  // namespace

bool IsPositive(const Matrix& matrix, bool definite) {
  // A matrix typed with six digits is symmetric and semidefinite to about this, relatively.
  constexpr double kTolerance = 2e-5;
  Matrix padded = matrix;
  if (!definite) padded.diagonal().array() += kTolerance * matrix.diagonal().array() + 1e-300;
  return RelativeSize(matrix - matrix.transpose(), matrix) <= kTolerance &&
         padded.llt().info() == Eigen::Success;
}

absl::StatusOr<RiccatiSolution> SolveRiccati(const LinearPlant& plant, const QuadraticCost& cost,
                                             const RiccatiOptions& options) {
  WARY_RETURN_IF_ERROR(Check(plant, cost, options));
  const auto improve = [&](const Matrix& cost_to_go) {
    return RiccatiSolution{cost_to_go,
                           GreedyGain(plant, cost.action, cost_to_go, options.discount)};
  };
  if (plant.noise_terms.empty() && options.actor_error_terms.empty()) {
    if (const auto cost_to_go = SolveByDoubling(plant, cost, options.discount)) {
      return improve(*cost_to_go);
    }
  }

  const absl::StatusOr<Matrix> start = FindStabilisingGain(plant, options);
  if (!start.ok()) return start.status();
  std::optional<Matrix> cost_to_go = EvaluateGain(plant, cost, *start, options);
  if (!cost_to_go) {
    return absl::FailedPreconditionError(
        "the plant cannot be stabilised within the range and precision of a double");
  }
  // Howard's policy iteration. It converges quadratically, so a small change that does not shrink
  // is rounding.
  RiccatiSolution solution = improve(*cost_to_go);
  double previous = HUGE_VAL;
  for (int round = 0; round < 100; ++round) {
    cost_to_go = EvaluateGain(plant, cost, solution.gain, options);
    if (!cost_to_go) break;
    const double change = RelativeSize(*cost_to_go - solution.cost_to_go, *cost_to_go);
    solution = improve(*cost_to_go);
    if (change < 1e-12 || (change < 1e-6 && change >= previous)) break;
    previous = change;
  }
  return solution;
}

absl::StatusOr<Matrix> CostToGo(const LinearPlant& plant, const QuadraticCost& cost,
                                MatrixView gain, const RiccatiOptions& options) {
  absl::Status status = Check(plant, cost, options);
  status.Update(CheckMatrix("the gain", gain, plant.b.cols(), plant.a.rows()));
  if (!status.ok()) return status;
  std::optional<Matrix> cost_to_go = EvaluateGain(plant, cost, gain, options);
  if (!cost_to_go) return absl::FailedPreconditionError("the gain is mean-square unstable");
  return *std::move(cost_to_go);
}

double StationaryCost(const LinearPlant& plant, const QuadraticCost& cost, MatrixView gain) {
  const absl::StatusOr<Matrix> cost_to_go = CostToGo(plant, cost, gain);
  const Index n = plant.a.rows();
  if (!cost_to_go.ok() || !CheckMatrix("", plant.additive_covariance, n, n).ok()) return HUGE_VAL;
  return cost_to_go->cwiseProduct(plant.additive_covariance).sum();
}

double SecondMomentGrowth(const LinearPlant& plant, MatrixView gain) {
  if (!CheckPlant(plant).ok() || !CheckMatrix("", gain, plant.b.cols(), plant.a.rows()).ok()) {
    return HUGE_VAL;
  }
  return CloseLoop(plant, gain, {}).Growth();
}

}  // namespace wary
