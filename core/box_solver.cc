#include "core/box_solver.h"

#include <cmath>

namespace wary {

BoxSolver::BoxSolver(Index size)
    : held_(size),
      solution_(size),
      slope_(size),
      move_(size),
      reduced_(size, size),
      cholesky_(size) {}

void BoxSolver::Factor(MatrixView hessian) {
  reduced_ = hessian;
  reduced_.diagonal() *= 1 + 1e-14;
  for (Index i = 0; i < reduced_.rows(); ++i) {
    if (!held_[i]) continue;
    reduced_.row(i).setZero();
    reduced_.col(i).setZero();
    reduced_(i, i) = 1;
  }
  cholesky_.compute(reduced_);
}

bool BoxSolver::MoveOrHold(VectorView lower, VectorView upper) {
  double share = 1;
  Index blocked = -1;
  for (Index i = 0; i < move_.size(); ++i) {
    const double room = (move_(i) > 0 ? upper(i) : lower(i)) - solution_(i);
    if (std::abs(room) < share * std::abs(move_(i))) {
      share = room / move_(i);
      blocked = i;
    }
  }
  solution_ = (solution_ + share * move_).cwiseMax(lower).cwiseMin(upper);
  if (blocked < 0) return false;
  solution_(blocked) = move_(blocked) > 0 ? upper(blocked) : lower(blocked);
  held_[blocked] = true;
  return true;
}

bool BoxSolver::Release(MatrixView hessian, VectorView gradient, VectorView lower,
                        VectorView upper) {
  double strongest = 0;
  Index released = -1;
  for (Index i = 0; i < solution_.size(); ++i) {
    if (!held_[i] || lower(i) == upper(i)) continue;
    const double slope = gradient(i) + hessian.col(i).dot(solution_);
    const double inward = solution_(i) == upper(i) ? slope : -slope;
    if (inward > strongest) {
      strongest = inward;
      released = i;
    }
  }
  if (released < 0) return false;
  held_[released] = false;
  return true;
}

const Vector& BoxSolver::Solve(MatrixView hessian, VectorView gradient, VectorView lower,
                               VectorView upper) {
  const Index size = solution_.size();
  solution_ = lower.cwiseMax(0).cwiseMin(upper);
  held_.assign(size, false);
  for (Index round = 0; round < 4 * size; ++round) {
    Factor(hessian);
    slope_.noalias() = gradient + hessian.lazyProduct(solution_);
    for (Index i = 0; i < size; ++i) move_(i) = held_[i] ? 0 : -slope_(i);
    move_ = cholesky_.solve(move_);
    if (!move_.allFinite()) break;
    if (!MoveOrHold(lower, upper) && !Release(hessian, gradient, lower, upper)) break;
  }
  return solution_;
}

void BoxSolver::Sensitivity(Matrix& columns) const {
  for (Index i = 0; i < columns.rows(); ++i) columns.row(i) *= held_[i] ? 0 : -1;
  cholesky_.solveInPlace(columns);
}

}  // namespace wary
