// Minimises ½ dᵀHd + gᵀd subject to lower ≤ d ≤ upper, for a small definite H, by active sets.

#ifndef WARY_CORE_BOX_SOLVER_H_
#define WARY_CORE_BOX_SOLVER_H_

#include <Eigen/Cholesky>
#include <vector>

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
  void Factor(MatrixView hessian);
  // Goes along move_, and holds the first entry that meets a bound. Returns whether one did.
  bool MoveOrHold(VectorView lower, VectorView upper);
  // Releases the held entry that most wants to leave its bound. Returns whether one did.
  bool Release(MatrixView hessian, VectorView gradient, VectorView lower, VectorView upper);

  std::vector<bool> held_;
  Vector solution_, slope_, move_;
  Matrix reduced_;
  Eigen::LLT<Matrix> cholesky_;
};

}  // namespace wary

#endif  // WARY_CORE_BOX_SOLVER_H_
