#include "core/linalg/box_solver.h"

#include <cmath>

#include "core/base/clamp.h"
#include "core/linalg/fixed_size.h"

namespace wary {

BoxSolver::BoxSolver(Index size) : held_(size), solution_(size), move_(size), factor_(size, size) {}

template <typename Size>
void BoxSolver::Factor(const Size& size, MatrixView hessian) {
  auto factor = size.All(factor_);
  for (Index j = 0; j < size.count(); ++j) {
    factor(j, j) = held_(j) ? 1 : hessian(j, j) * (1 + 1e-14);
    for (Index i = j + 1; i < size.count(); ++i) {
      factor(i, j) = held_(i) || held_(j) ? 0 : hessian(i, j);
    }
  }
  for (Index k = 0; k < size.count(); ++k) {
    factor(k, k) = 1 / factor(k, k);
    for (Index j = k + 1; j < size.count(); ++j) {
      const double share = factor(j, k) * factor(k, k);
      for (Index i = j; i < size.count(); ++i) factor(i, j) -= share * factor(i, k);
      factor(j, k) = share;
    }
  }
}

template <typename Size>
void BoxSolver::Descend(const Size& size, double* slopes, Index columns) const {
  const auto factor = size.All(factor_);
  const Index rows = size.count();
  const auto subtract = [&](Index to, double share, Index from) {
    for (Index c = 0; c < columns; ++c) slopes[c * rows + to] -= share * slopes[c * rows + from];
  };
  for (Index k = 0; k < rows; ++k) {
    for (Index c = 0; held_(k) && c < columns; ++c) slopes[c * rows + k] = 0;
    for (Index i = k + 1; i < rows; ++i) subtract(i, factor(i, k), k);
  }
  for (Index k = rows - 1; k >= 0; --k) {
    for (Index c = 0; c < columns; ++c) slopes[c * rows + k] *= -factor(k, k);
    for (Index i = k + 1; i < rows; ++i) subtract(k, factor(i, k), i);
  }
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
  for (Index i = 0; i < move_.size(); ++i) {
    solution_(i) = Clamp(solution_(i) + share * move_(i), lower(i), upper(i));
  }
  if (blocked < 0) return false;
  solution_(blocked) = move_(blocked) > 0 ? upper(blocked) : lower(blocked);
  held_(blocked) = true;
  return true;
}

bool BoxSolver::Release(MatrixView hessian, VectorView gradient, VectorView lower,
                        VectorView upper) {
  double strongest = 0;
  Index released = -1;
  for (Index i = 0; i < solution_.size(); ++i) {
    if (!held_(i) || lower(i) == upper(i)) continue;
    const double slope = gradient(i) + hessian.col(i).dot(solution_);
    const double inward = solution_(i) == upper(i) ? slope : -slope;
    if (inward > strongest) {
      strongest = inward;
      released = i;
    }
  }
  if (released < 0) return false;
  held_(released) = false;
  return true;
}

const Vector& BoxSolver::Solve(MatrixView hessian, VectorView gradient, VectorView lower,
                               VectorView upper) {
  WithRows(solution_.size(), [&](auto size) {
    auto move = size.At(move_.data());
    for (Index i = 0; i < size.count(); ++i) {
      solution_(i) = Clamp(0, lower(i), upper(i));
      held_(i) = false;
    }
    for (Index round = 0; round < 4 * size.count(); ++round) {
      Factor(size, hessian);
      move = size.At(gradient.data());
      for (Index j = 0; j < size.count(); ++j)
        move += solution_(j) * size.At(hessian.col(j).data());
      Descend(size, move.data(), 1);
      if (!move.allFinite()) break;
      if (!MoveOrHold(lower, upper) && !Release(hessian, gradient, lower, upper)) break;
    }
  });
  return solution_;
}

void BoxSolver::Sensitivity(Matrix& columns) const {
  WithRows(solution_.size(), [&](auto size) { Descend(size, columns.data(), columns.cols()); });
}

}  // namespace wary
