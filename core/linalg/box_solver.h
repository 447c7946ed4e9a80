// Minimises ½ dᵀHd + gᵀd subject to lower ≤ d ≤ upper, for a small definite H, by active sets.

#ifndef WARY_CORE_LINALG_BOX_SOLVER_H_
#define WARY_CORE_LINALG_BOX_SOLVER_H_

#include "core/algebra.h"

namespace wary {

// Work is bounded. Allocates only on construction.
class BoxSolver {
 public:
  explicit BoxSolver(Index size);

  // The result is within the bounds, which may be infinite or equal.
  const Vector& Solve(MatrixView hessian, VectorView gradient, VectorView lower, VectorView upper);

  // Replaces each column, a change of g, by the change that it makes to the last solution.
  void Sensitivity(Matrix& columns) const;

 private:
  // Factors H with the held entries taken out.
  template <typename Size>
  void Factor(const Size& size, MatrixView hessian);
  // Replaces each column of slopes g by −H⁻¹g, with the held entries at 0.
  template <typename Size>
  void Descend(const Size& size, double* slopes, Index columns) const;
  // Goes along move_, and holds the first entry that meets a bound. Returns whether one did.
  bool MoveOrHold(VectorView lower, VectorView upper);
  // Releases the held entry that most wants to leave its bound. Returns whether one did.
  bool Release(MatrixView hessian, VectorView gradient, VectorView lower, VectorView upper);

  Eigen::ArrayX<bool> held_;
  Vector solution_, move_;
  Matrix factor_;  // Of H = L D Lᵀ: L below the diagonal, and D⁻¹ on it.
};

}  // namespace wary

#endif  // WARY_CORE_LINALG_BOX_SOLVER_H_
