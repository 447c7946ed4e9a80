// Minimises ½ vᵀNv + gᵀv subject to lower ≤ a + Mv ≤ upper, for a definite N and any square M.
//
// Where M is singular, as for a plant that integrates, no v may meet the bounds. So they are stiff
// springs, and the solver works on their forces p ≥ 0: the dual problem, whose bounds are a box.

#ifndef WARY_CORE_POLICY_REGULATOR_MAPPED_QP_H_
#define WARY_CORE_POLICY_REGULATOR_MAPPED_QP_H_

#include <Eigen/Cholesky>

#include "core/algebra.h"
#include "core/linalg/box_solver.h"

namespace wary {

// Allocates only on construction.
class MappedQp {
 public:
  explicit MappedQp(Index size);

  // The bounds may be infinite.
  const Vector& Solve(const Matrix& hessian, const Vector& gradient, MatrixView map,
                      VectorView offset, const Vector& lower, const Vector& upper);

  // The Lagrange multipliers p of the last solution, with Nv + g = Mᵀp: positive at a lower bound,
  // negative at an upper one, and exactly 0 between them.
  const Vector& multipliers() const { return multipliers_; }

 private:
  Vector solution_, mapped_, multipliers_, slack_, no_force_, most_force_;
  Matrix response_, dual_;
  Eigen::LLT<Matrix> cholesky_;
  BoxSolver box_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_REGULATOR_MAPPED_QP_H_
