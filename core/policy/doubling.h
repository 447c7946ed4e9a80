// The critic of a linear plant over a long horizon. Theorems 1 and 2 carry a quadratic critic one
// step back, by H ← M + Aᵀ H (I + G H)⁻¹ A. Two such maps compose into one of the same form, so k
// doublings do the work of 2ᵏ rehearsals, which a slowly sampled plant needs.

#ifndef WARY_CORE_POLICY_DOUBLING_H_
#define WARY_CORE_POLICY_DOUBLING_H_

#include <Eigen/LU>

#include "core/algebra.h"

namespace wary {

// Holds scratch only. Allocates only on construction, for up to 128 states.
class Doubler {
 public:
  Doubler(Index states, Index actions);

  // The critic's slope for 2^doublings steps of x' = jacobian (x, u), each costing ½ zᵀ hessian z.
  const Matrix& Critic(const Matrix& jacobian, const Matrix& hessian, double discount,
                       int doublings);
  // The same under u = gain x.
  const Matrix& Cost(const Matrix& jacobian, const Matrix& hessian, const Matrix& gain,
                     int doublings);

 private:
  void Close(const Matrix& jacobian, const Matrix& hessian, const Matrix& gain);

  Matrix loop_, reach_, slope_;  // A, G and M.
  Matrix square_, other_, solved_, gain_, weighted_, whole_;
  Eigen::PartialPivLU<Matrix> state_lu_, action_lu_;
};

}  // namespace wary

#endif  // WARY_CORE_POLICY_DOUBLING_H_
