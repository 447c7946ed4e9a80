#include "tests/benchmarks/quadratic_program.h"

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cmath>

namespace wary::bench {
namespace {

using SparseMatrix = Eigen::SparseMatrix<double>;

constexpr int kMostNewtonSteps = 150;
// Makes each Newton system quasidefinite, so that it needs no pivots. Refinement takes it out
// again.
constexpr double kRegularisation = 1e-8;
constexpr int kRefinements = 3;
constexpr double kSolvedResidual = 1e-10;
constexpr double kSolvedGap = 1e-14;

// The largest share of the step, up to 1, that keeps the values positive.
double PositiveShare(const Eigen::ArrayXd& values, const Eigen::ArrayXd& step) {
  double share = 1;
  for (Index i = 0; i < values.size(); ++i) {
    if (step(i) < 0) share = std::min(share, -0.995 * values(i) / step(i));
  }
  return share;
}

// Mehrotra's method for kkt (x, y, z) + (0, 0, slack) = side, where the last `bounds` entries z and
// their slacks are positive and complementary. Every diagonal entry of `kkt` is stored.
std::optional<Vector> FollowCentralPath(const SparseMatrix& kkt, const Vector& side,
                                        Index variables, Index bounds) {
  Vector point = Vector::Zero(side.size());
  auto multiplier = point.tail(bounds).array();
  multiplier = 10;
  Eigen::ArrayXd slack = multiplier;
  Eigen::SimplicialLDLT<SparseMatrix> factors;
  factors.analyzePattern(kkt);
  for (int iteration = 0; iteration < kMostNewtonSteps; ++iteration) {
    Vector residual = side - kkt * point;
    residual.tail(bounds).array() -= slack;
    const double count = std::max(static_cast<double>(bounds), 1.0);
    const double gap = (slack * multiplier).sum() / count;
    const double size = 1 + side.lpNorm<Eigen::Infinity>();
    if (residual.lpNorm<Eigen::Infinity>() < kSolvedResidual * size && gap < kSolvedGap)
      return point.head(variables);

    SparseMatrix system = kkt;
    Vector shift = Vector::Zero(side.size());
    shift.tail(bounds) = -slack / multiplier;
    system.diagonal() += shift;
    SparseMatrix regular = system;
    shift.setConstant(-kRegularisation).head(variables) *= -1;
    regular.diagonal() += shift;
    factors.factorize(regular);
    Vector step;
    Eigen::ArrayXd slack_step;
    const auto aim_at = [&](const Eigen::ArrayXd& products) {
      Vector wanted = residual;
      wanted.tail(bounds).array() += slack - products / multiplier;
      step = factors.solve(wanted);
      for (int pass = 0; pass < kRefinements; ++pass) step += factors.solve(wanted - system * step);
      slack_step = (products - slack * step.tail(bounds).array()) / multiplier - slack;
      return std::min(PositiveShare(slack, slack_step),
                      PositiveShare(multiplier, step.tail(bounds)));
    };
    double share = aim_at(Eigen::ArrayXd::Zero(bounds));
    const double centre = gap * std::max(std::pow(1 - share, 3), 1e-3);
    share =
        aim_at(std::max(centre, kSolvedGap / 10) - share * slack_step * step.tail(bounds).array());
    point += share * step;
    slack += share * slack_step;
  }
  return std::nullopt;
}

}  // namespace

Index QuadraticProgram::AddVariables(Index count) {
  prices_.resize(prices_.size() + count);
  return std::ssize(prices_) - count;
}

QuadraticProgram::Sum QuadraticProgram::Product(const Matrix& matrix, Index row, Index first) {
  Sum sum;
  for (Index j = 0; j < matrix.cols(); ++j) sum.push_back({first + j, matrix(row, j)});
  return sum;
}

void QuadraticProgram::AddForm(const std::vector<Index>& variables, const Matrix& form) {
  const Index size = std::ssize(variables);
  for (Index i = 0; i < size; ++i) {
    AddPrice(variables[i], 2 * form(i, size));
    for (Index j = 0; j < size; ++j) {
      if (form(i, j) != 0) hessian_.push_back({variables[i], variables[j], 2 * form(i, j)});
    }
  }
}

void QuadraticProgram::AddBand(Sum sum, double min, double max, double weight) {
  const Index distance = AddVariables(1);
  hessian_.push_back({distance, distance, 2 * weight});
  sum.push_back({distance, -1});
  Constrain(sum, min, max);
}

void QuadraticProgram::Constrain(const Sum& sum, double min, double max) {
  if (min == max) return equal_.push_back({sum, max});
  if (max < HUGE_VAL) at_most_.push_back({sum, max});
  if (min == -HUGE_VAL) return;
  at_most_.push_back({sum, -min});
  for (Term& term : at_most_.back().sum) term.factor *= -1;
}

std::optional<Vector> QuadraticProgram::Solve() const {
  std::vector<Eigen::Triplet<double, Index>> entries;
  entries.reserve(hessian_.size());
  for (const auto& [row, column, value] : hessian_) entries.emplace_back(row, column, value);
  Index size = std::ssize(prices_);
  Vector side(size + std::ssize(equal_) + std::ssize(at_most_));
  side.head(size) = -Eigen::Map<const Vector>(prices_.data(), size);
  for (const auto* rows : {&equal_, &at_most_}) {
    for (const Row& row : *rows) {
      for (const auto& [variable, factor] : row.sum) {
        entries.emplace_back(size, variable, factor);
        entries.emplace_back(variable, size, factor);
      }
      side(size++) = row.side;
    }
  }
  for (Index i = 0; i < size; ++i) entries.emplace_back(i, i, 0);
  SparseMatrix kkt(size, size);
  kkt.setFromTriplets(entries.begin(), entries.end());
  return FollowCentralPath(kkt, side, std::ssize(prices_), std::ssize(at_most_));
}

}  // namespace wary::bench
